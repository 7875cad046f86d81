"""The command line of `allowminer stats`."""
