"""Copied to the front of the command's `PYTHONPATH`. It may use only the standard library."""
