"""Rules on the ops that must move no element."""
