"""The command line of `allowminer review`."""
