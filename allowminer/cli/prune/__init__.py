"""The command line of `allowminer prune`."""
