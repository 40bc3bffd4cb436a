"""The lines of IR that a finding on a concat shows."""

from verifier.core.findings import Excerpt
from verifier.ir.module import Module, Op


def excerpt_of(module: Module, op: Op, label: str = "") -> Excerpt:
    return Excerpt.of(module.source, op.line, label, op.name)
