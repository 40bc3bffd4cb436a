"""Takes each input through the reader and the rules, and gathers a report."""
