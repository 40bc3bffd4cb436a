"""What `layoutcheck run` writes into the logs that it captures."""

LABEL = "// layoutcheck run: "
OVERRIDE = "override-between-stages"
