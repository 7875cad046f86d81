"""The grant `read-target`. Start reading at `checker.py`."""
