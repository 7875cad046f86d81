"""Finds ineffective, redundant and malformed rules."""
