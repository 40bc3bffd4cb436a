"""The primitives in which an op's definition says what the op does.

A definition turns a `Form` into one `Meaning`, with every attribute decoded and every default
filled in. A TMA load, for example, is

    Issue(Write(LocalBuffer(buffer), Read(DescriptorBlock(descriptor, ...))), predicate)

A *machine* gives the primitives their effect and knows no op. The prover's machine builds terms
(`prover/symbolic`), and the replay's computes numbers (`replay/handlers`). Each looks at a form
once. A machine need not implement every primitive: the prover then takes the op to equal only
itself, and the replay takes its results for unknown, or stops.

A primitive with no `Operand` field takes all of the op's operands, in order. Result types and
regions are the op's own.
"""

from __future__ import annotations

from dataclasses import dataclass

from verifier.ops.spec import Meaning


@dataclass(eq=False)
class Unmodelled(Meaning):
    """A variant of a known op that no primitive describes. `what` names it in a diagnostic."""

    what: str
