"""Asynchronous protocols: what is pending, who knows it complete, and modules without them."""
