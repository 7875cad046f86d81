"""The command line of `allowminer hook`."""
