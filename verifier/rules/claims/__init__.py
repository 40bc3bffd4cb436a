"""Rules on what a pass claims of a value or an op, and the compiler then trusts."""
