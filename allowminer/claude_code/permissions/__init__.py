"""The model of how Claude Code decides a call. Its tables copy the client's quirks."""
