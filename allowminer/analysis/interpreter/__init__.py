"""Abstract interpretation of shell text along every execution path."""
