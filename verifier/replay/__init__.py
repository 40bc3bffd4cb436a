"""Concrete runs of the IR, which turn a doubt into a witness."""
