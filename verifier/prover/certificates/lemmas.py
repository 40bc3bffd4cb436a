"""Claims that the term table was right: about each simplification, view and substitution.

The table's answers are only hints here. Each claim sets one against the term as it is written.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial

from verifier.ir.types import I1
from verifier.ops.index_maps import IndexMap
from verifier.prover.certificates.claims import Claim, Obligation, Written, substituted
from verifier.prover.certificates.points import HERE
from verifier.prover.certificates.survey import TermSurvey
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import EQUAL, Terms, scalar_head
from verifier.prover.kernel.heads import Head, head_of
from verifier.prover.kernel.patterns import matches
from verifier.prover.kernel.space import PROJECTIONS, subterms
from verifier.prover.kernel.terms import NONE, Term, viewed

_RULE_DEPTH = 3  # no side of a rule is deeper


def is_defined(term: Term) -> Term:
    return Written(scalar_head(EQUAL, I1), (term, term))


def name_of(head: Head) -> str:
    return head.op.name if isinstance(head, heads.Scalar) else type(head).__name__


def open_rewrite(obligation: Obligation, written: Term, result: Term) -> None:
    """Open both sides of a rewrite, down to the variables of the rule that seems to apply."""
    rule, bound = next(matches(written.head, written.args), (None, {}))
    variables = set(bound.values() if rule else written.args)
    layer = {written, result}
    for _ in range(_RULE_DEPTH):
        obligation.opened |= layer - variables
        layer = {arg for term in layer - variables for arg in term.args}
    obligation.is_arithmetic = True


def _contents(whole: Term) -> list[Term]:
    """The scalars that a tensor or a memref is made of, as far as they are known."""
    if isinstance(whole.head, heads.Select):
        return [whole.args[0], *_contents(whole.args[1]), *_contents(whole.args[2])]
    return list(whole.args) if isinstance(whole.head, heads.Array | heads.Window) else []


class Lemmas:
    """Each method gives a claim that a written term equals a result, or None if it is that term."""

    def __init__(self, terms: Terms, survey: TermSurvey) -> None:
        self.terms, self._survey = terms, survey
        self._known: dict[Hashable, Claim] = {}

    def _claim(
        self,
        title: str,
        written: Term,
        result: Term,
        argue: Callable[[Claim], Sequence[Obligation]],
        facts: Sequence[Term] = (),
    ) -> Claim:
        key = written.head, written.args, result
        if key not in self._known:
            self._known[key] = Claim(title, written, result, argue, facts=facts)
        return self._known[key]

    def built(self, head: Head, args: tuple[Term, ...], result: Term, bits: int) -> Claim | None:
        """`bits` are those of the written term, if its arguments do not fix them."""
        if result.head is head and result.args == args:
            return None
        title, argue = f"the simplified {name_of(head)}", self._simplified
        if isinstance(head, heads.View):
            title, argue = "a view", self._viewed
        elif isinstance(head, heads.At):
            title, argue = "the end of a loop", self._ended
        return self._claim(title, Written(head, args, bits), result, argue)

    def view(self, source: Term, wiring: IndexMap, result: Term) -> Claim | None:
        return self.built(head_of(heads.View, source.head.type, wiring), (source,), result, 0)

    def unfolding(self, view: Term) -> Claim | None:
        if isinstance(view, Written) or (result := self.terms.unfold(view)) is view:
            return None
        return self._claim("a view moved inside an op", view, result, self._unfolded)

    def at(self, term: Term, level: int, count: Term, result: Term | None = None) -> Claim | None:
        """The claim holds where the count is not poison."""
        result = result or self.terms.at(term, level, count)
        if result is term and not term.loops >> level & 1:
            return None
        facts = [is_defined(count)] if self._survey.may_be_poison(count) else []
        title = f"a {name_of(term.head)} in another iteration"
        argue = partial(self._moved, level)
        return self._claim(title, substituted(term, level, count), result, argue, facts)

    def _simplified(self, claim: Claim) -> list[Obligation]:
        written, result, obligation = claim.before, claim.after, Obligation(claim)
        if result.head is written.head and result.args == written.args[::-1]:
            obligation.opened |= {written, result}
            obligation.is_complete = isinstance(result.head, heads.Scalar)
        elif isinstance(written.head, PROJECTIONS):
            obligation.opened |= {written, *subterms(result, *_contents(written.args[0]))}
            obligation.is_arithmetic = True
        else:
            open_rewrite(obligation, written, result)
        return [obligation]

    def _viewed(self, claim: Claim) -> list[Obligation]:
        obligation, pending = Obligation(claim), [claim.before, claim.after]
        while pending:
            if isinstance((term := pending.pop()).head, heads.View | heads.Frozen | heads.Index):
                obligation.opened.add(term)
                pending += term.args
        obligation.has_functions = True
        return [obligation]

    def _unfolded(self, claim: Claim) -> list[Obligation]:
        view, source = claim.before, viewed(claim.before)
        assert isinstance(view.head, heads.View)
        wiring, width = view.head.wiring, getattr(source.head, "width", 0)
        wiring = (*range(width), *[wire + width * (wire >= 0) for wire in wiring])
        args = tuple([self.terms.view(arg, wiring) for arg in source.args])
        inside = self.terms.rebuilt(source, args)
        built = self.built(source.head, args, inside, 0)
        obligation = Obligation(claim, built, self.unfolding(inside))
        obligation.opened.add(view)
        written = built.before if built else inside
        obligation.pair(source, written, HERE.through(view.head.wiring))
        views = [self.view(old, wiring, new) for old, new in zip(source.args, args, strict=True)]
        obligation.use_on_arguments(written, views)
        obligation.opened.update([each.before for each in views if each], args)
        obligation.opened -= {arg for arg in args if not isinstance(arg.head, heads.View)}
        return [obligation]

    def _ended(self, claim: Claim) -> list[Obligation]:
        assert isinstance(claim.before.head, heads.At)
        count, carried = claim.before.args
        obligation = Obligation(
            claim, self.at(carried, claim.before.head.level, count, claim.after)
        )
        obligation.opened.add(claim.before)
        obligation.has_functions = True
        obligation.open_logic(*[fact for use, _ in obligation.uses for fact in use.facts])
        obligation.is_complete = not self._survey.may_be_poison(count)
        return [obligation]

    def _moved(self, level: int, claim: Claim) -> list[Obligation]:
        (count, term), result, terms = claim.before.args, claim.after, self.terms
        head, there, obligation = term.head, HERE.after(level, count), Obligation(claim)
        obligation.has_functions = True
        # The table forgets its copies of inner loops after a capture, and makes new ones.
        obligation.is_complete = terms.substituted.get((level, count), {}).get(term) is result
        if not term.args or count is terms.iteration(level):
            return [obligation]
        if isinstance(head, heads.Carried) and head.level == level:
            self._carried_at(obligation, term, level, count)
        elif isinstance(head, heads.At) and head.level == level:
            moved = terms.at(term.args[0], level, count)
            obligation.use(self.at(term.args[0], level, count))
            obligation.use(inner := self.at(term.args[1], level, moved, result))
            obligation.opened.add(term)
            obligation.open_logic(result, *(inner.facts if inner else ()))
            obligation.is_complete &= not self._survey.may_be_poison(moved)
        else:
            is_copy = isinstance(head, heads.Carried) and result.head is head
            args = result.args if is_copy else tuple([terms.at(x, level, count) for x in term.args])
            obligation.use(built := self.built(head, args, result, term.bits))
            obligation.pair(term, written := built.before if built else result, there)
            pairs = zip(term.args, args, strict=True)
            obligation.use_on_arguments(written, [self.at(x, level, count, y) for x, y in pairs])
        if claim.facts:
            obligation.opened.update(fact for use, _ in obligation.uses for fact in use.facts)
            obligation.open_logic(*claim.facts)
        return [obligation]

    def _carried_at(self, obligation: Obligation, carried: Term, level: int, count: Term) -> None:
        result = obligation.claim.after
        if isinstance(result.head, heads.At) and result.args == (count, carried):
            obligation.opened.add(result)
            return
        obligation.unrolled.append((carried, HERE.after(level, count)))
        if count is not NONE:
            earlier = self.terms.later(count, -1)
            obligation.use(self.at(carried.args[1], level, earlier, result))
