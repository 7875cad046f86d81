"""The PreToolUse hook, which approves commands that rules cannot express."""
