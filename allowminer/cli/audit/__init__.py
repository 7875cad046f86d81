"""The command line of `allowminer audit`."""
