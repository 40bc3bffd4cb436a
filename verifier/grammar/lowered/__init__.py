"""Reads the snapshot that follows the lowering to LLVM, a line at a time and without Lark."""
