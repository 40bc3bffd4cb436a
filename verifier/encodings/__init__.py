"""From an encoding attribute to a linear layout over GF(2)."""
