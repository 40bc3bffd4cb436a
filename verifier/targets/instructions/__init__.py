"""What the instructions of lowered code do: LLVM's own, and those of each back end."""
