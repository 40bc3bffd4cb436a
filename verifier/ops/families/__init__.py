"""The definitions of the ops, by what they do and whatever their dialect."""
