"""What a function computes, as interned terms."""
