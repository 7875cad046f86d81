"""Re-evaluates past calls: which would prompt, and which rules they match or lack."""
