"""Finding and reading transcripts."""
