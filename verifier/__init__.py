"""An SMT-backed verifier for the layout transformations of the Triton compiler."""
