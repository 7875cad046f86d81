"""Derives the rules and grants to offer from a replayed history."""
