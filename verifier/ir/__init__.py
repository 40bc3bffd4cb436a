"""The IR as the rules see it. Nothing changes it once a module has been read."""
