"""The settings files that the client loads, and their effective values."""
