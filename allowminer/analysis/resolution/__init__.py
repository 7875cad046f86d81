"""Resolves the words of one command to their effects, using the catalog."""
