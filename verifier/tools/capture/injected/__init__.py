"""Copied to the spool, and run by the command's Python, which may be 3.9.

These modules import only each other and the standard library. They are handed Triton and PyTorch.
"""
