"""Collects the pass log of each compile that a command makes, while the command runs."""
