"""The only package that runs git or reads git's own files."""
