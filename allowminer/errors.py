"""The exception whose message is printed for the user."""


class UserError(Exception):
    """A problem that the user can act on. The message names the cause, and the exit code is 2."""
