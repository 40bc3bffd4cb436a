"""Proofs that one module refines another."""
