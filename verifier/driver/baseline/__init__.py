"""Known findings, kept in a file, and how a finding is recognised again."""
