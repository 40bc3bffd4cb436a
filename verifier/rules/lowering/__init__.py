"""Proves that the lowering to LLVM gives every thread the right elements.

`functions` walks the TTGIR, and `alignment` guesses which statements each op became: its *segment*.
`machine` runs a segment for all threads at once, with the op's operands as symbols, and the op's
check in `checks` compares the outcome with the layouts. `races` then orders the accesses to shared
memory of all segments.
"""
