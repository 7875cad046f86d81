"""The commands, the picker and the output formats. Nothing else prints."""
