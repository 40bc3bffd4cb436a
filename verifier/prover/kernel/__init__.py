"""All that a proof of equal values trusts, besides the terms that `symbolic` gives each op.

A tactic may be wrong. It gets a `Refines` or an `Equals` only from the rules in this package, each
of which checks its own side conditions, and a `Proof` only from `Kernel.conclude`.
"""
