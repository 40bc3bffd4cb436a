"""The replay of triton-ascend's buffer IR."""
