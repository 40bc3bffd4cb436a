"""`layoutcheck hunt`: compiles random kernels, and verifies each compile."""
