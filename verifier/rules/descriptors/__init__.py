"""Rules on tensor descriptors."""
