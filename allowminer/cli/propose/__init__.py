"""The command line of `allowminer propose`."""
