"""The command line of `allowminer suggest`."""
