"""Static analysis of shell text: what would run, and what it would read, write and contact."""
