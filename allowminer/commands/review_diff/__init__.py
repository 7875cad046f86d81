"""`review --base`: what a change to a repository's settings files does on teammates' machines."""
