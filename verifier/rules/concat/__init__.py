"""Rules on triton-ascend's merged concat buffers."""
