"""The rule that a rewrite keeps every value."""
