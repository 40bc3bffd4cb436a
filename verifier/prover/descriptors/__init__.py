"""Descriptors in the form that the other side of a rewrite has them in."""
