"""A result encoding with which a view op is valid, to offer when the written one is not."""

from __future__ import annotations

from math import prod

from verifier.encodings.gf2 import log2
from verifier.encodings.inference import linear_encoding
from verifier.encodings.layout import LinearLayout, flatten
from verifier.encodings.views import doubled
from verifier.ir.attributes import Named
from verifier.ir.module import Form
from verifier.ir.types import Shape


def result_encoding(form: Form, source: LinearLayout, shape: Shape) -> Named | None:
    """None for a split whose source does not keep its pairs in one register bit."""
    match form.name:
        case "tt.trans":
            order = form.attributes["order"]
            bases = {
                name: tuple(flatten([basis[dim] for dim in order], shape) for basis in vectors)
                for name, vectors in source.coordinate_bases().items()
            }
        case "tt.split":
            if [v for v in source.matrix if v & 1] != [1] or 1 not in source.bases["register"]:
                return None
            bases = {
                name: tuple(v >> 1 for v in vectors if v != 1) for name, vectors in source.inputs
            }
        case "tt.cat":
            bases = doubled(source, source.element_bits, len(source.bases["register"])).bases
        case "tt.join":
            bases = doubled(source, 0, 0).bases
        case _:
            bases = doubled(source, log2(prod(shape[form.attributes["axis"] + 1 :])), 0).bases
    return linear_encoding(LinearLayout(shape, tuple(bases.items())))
