"""The command line of `allowminer notice`."""
