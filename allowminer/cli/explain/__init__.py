"""The command line of `allowminer explain`."""
