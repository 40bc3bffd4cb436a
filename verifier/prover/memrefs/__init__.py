"""Compares functions on memrefs and tensors, as merge-concat-load-buffer rewrites them."""
