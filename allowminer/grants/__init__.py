"""Grants: what a user lets the hook approve, and the checks that keep each within its bounds."""
