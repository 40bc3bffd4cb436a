"""Has Z3 check a proof again, step by step, with no trust in the simplifier or the kernel's rules.

Nothing here can make a proof. docs/internals/certificates.md says what a certificate still trusts.
"""
