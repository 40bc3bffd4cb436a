"""The rule on waits, barriers and arefs."""
