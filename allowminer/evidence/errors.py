"""The errors of an inspection of git or of the file system."""


class UnsafePathError(Exception):
    """A directory has content that must not be read or lost, or cannot be scanned."""


class GitError(Exception):
    """A git command failed or timed out."""


class GitTimeoutError(GitError):
    """A git command timed out."""
