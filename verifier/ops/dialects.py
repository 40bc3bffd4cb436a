"""What holds of whole dialects, and so also of their ops that have no definition."""

# Each is a tuple of prefixes, for `str.startswith`.
ARITHMETIC = ("arith.", "math.")
STRUCTURED_CONTROL = ("scf.",)
BUFFER_IR = ("memref.", "bufferization.", "linalg.", "tensor.")
# Triton checks that the tensors of these ops are spread over the threads that run them.
WITH_THREAD_COUNTS = ("tt.", "ttg.", "ttng.", "amdg.")
# No release has changed how these are written, so an op that fits no form is damaged.
STABLE_SYNTAX = ("builtin.", "func.", *ARITHMETIC, *STRUCTURED_CONTROL, "cf.", "tt.")
