"""Classifies words, files and directories by their names."""
