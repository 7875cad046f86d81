"""The safeguards, which make the hook ask before a call destroys data or exposes a secret."""
