"""The command line of `allowminer allow`."""
