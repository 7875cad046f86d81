"""Claude Code: its rules, its decision on a call, its settings and its transcripts."""
