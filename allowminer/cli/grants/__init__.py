"""The command line of `allowminer grants`."""
