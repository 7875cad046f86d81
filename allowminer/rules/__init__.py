"""Rates permission rules by their worst case, and generates their guards."""
