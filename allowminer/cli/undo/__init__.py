"""The command line of `allowminer undo`."""
