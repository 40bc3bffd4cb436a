"""Layout conversions: what they cost, and when rematerialisation can remove them."""
