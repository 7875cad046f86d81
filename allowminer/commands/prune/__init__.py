"""`allowminer prune`: finds the settings entries that have no effect."""
