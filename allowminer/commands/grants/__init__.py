"""`allowminer grants`: lists, removes and adopts the lines of the hook's policy."""
