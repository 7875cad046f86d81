"""`allowminer audit`: rates what the settings allow, and plans fixes."""
