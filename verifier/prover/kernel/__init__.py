"""Terms, and the simplifications that are applied as terms are made."""
