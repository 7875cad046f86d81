"""A project's tool calls, and the attribution of sessions to projects."""
