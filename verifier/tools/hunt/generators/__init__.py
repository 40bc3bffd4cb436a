"""Random kernels and layouts. Each is a function of the `Random` that it is given."""
