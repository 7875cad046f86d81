"""Predicts the file names that commands such as `find` and `git diff --name-only` may print."""
