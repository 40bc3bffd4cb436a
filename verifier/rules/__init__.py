"""The rules. Importing a rule's module registers it."""
