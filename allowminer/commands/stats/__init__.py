"""`allowminer stats`: the causes of prompts, and the effect of the last `suggest`."""
