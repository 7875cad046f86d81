"""Reading and editing files, with backups and undo."""
