"""The command line, with made-up ops, an encoding and a rule. Each is defined only here."""

from verifier.commands.main import main
from verifier.core.findings import Finding, Verdict
from verifier.encodings import Distributed, LinearLayout
from verifier.encodings.base import encoding
from verifier.ops.families.syntax import ARROW, BINARY
from verifier.ops.index_maps import index_width
from verifier.ops.meanings.on_tensors import Flags, Map, Range, reindex
from verifier.ops.register_view import RegisterView
from verifier.ops.scalars import scalar
from verifier.ops.spec import op
from verifier.rules.registry import form_rule


class BitReverse(RegisterView):
    """Reversing the bits of each index leaves every element in its thread and register."""

    rule = "bit-reverse-moves-element"


def reversed_bits(form):
    width = index_width(form.operand_types[0])
    if width is None or width != index_width(form.result_types[0]):
        return None
    return [tuple(reversed(range(width)))]


op("acme.bit_reverse", *ARROW, meaning=reindex(reversed_bits), view=BitReverse)


op("acme.and_not", *BINARY, meaning=Map(scalar("and_not", lambda m, a, b: a & ~b), Flags()))


@encoding("#acme.striped")
class Striped(Distributed):
    """One warp, whose lanes take the elements of a vector in turn."""

    __match_args__ = ("rank", "lane_bits")
    lane_bits: int

    @classmethod
    def read(cls, fields):
        return cls(1, fields.size("lanes").bit_length() - 1)

    def layout(self, shape):
        steps = tuple(1 << bit for bit in range(shape[0].bit_length() - 1))
        lanes = (steps + (0,) * self.lane_bits)[: self.lane_bits]
        registers = steps[self.lane_bits :]
        inputs = ("register", registers), ("lane", lanes), ("warp", ()), ("block", ())
        return LinearLayout(shape, inputs)


@form_rule("range-starts-late", lambda spec: spec.name == "tt.make_range")
def range_starts_at_zero(form, context):
    """A range starts at 0."""
    if isinstance(form.meaning, Range) and form.meaning.start:
        return Finding("range-starts-late", Verdict.REFUTED, "this range does not start at 0")
    return None


if __name__ == "__main__":
    main()
