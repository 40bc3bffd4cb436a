"""Copied to the spool, and run by the command's Python. It may use only the standard library."""
