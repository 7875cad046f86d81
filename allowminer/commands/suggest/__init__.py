"""`allowminer suggest`: derives the rules and grants to offer from a history."""
