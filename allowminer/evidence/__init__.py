"""The state of git and of the file system that a decision depends on."""
