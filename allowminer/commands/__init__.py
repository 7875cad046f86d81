"""One module or subpackage for each command. No command imports another."""
