"""Turn Claude Code transcripts into safe allow rules."""

__version__ = "0.5.0"
