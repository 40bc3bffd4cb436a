"""Random TTGIR and encodings, for holding layoutcheck itself to the real compiler.

A hunt does not compile these: no user can write them, so their faults are none that a user meets.
"""
