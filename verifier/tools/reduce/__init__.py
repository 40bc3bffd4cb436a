"""Shrinks a fault to a bug report, by editing the text that the compiler printed."""
