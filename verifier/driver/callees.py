"""Proves a step that changed only called functions of a TTIR module, from those functions alone.

The inliner cleans up one function at a time, and Triton dumps the whole module for each. If a
function refines its old body for all arguments, poison included, so does any module that calls it.
A step that is not proved this way is checked whole, so every finding is about whole modules.
"""

from __future__ import annotations

from dataclasses import replace

from verifier.core.findings import Report, Values
from verifier.core.source import Source
from verifier.driver.history import History
from verifier.driver.options import Options
from verifier.grammar.function_texts import END_MARK, FunctionTexts, function_texts
from verifier.grammar.modules import read_modules
from verifier.ir.module import Form, Module
from verifier.ops.attributes import claims_on_arguments, has_axis_claims
from verifier.ops.functions import called_functions, is_private
from verifier.ops.meanings.asynchronous import Fence
from verifier.ops.meanings.control_flow import Assume
from verifier.ops.meanings.on_tensors import may_reorder
from verifier.ops.meetings import is_thread_number
from verifier.prover.methods import method_of
from verifier.prover.protocol.footprints import is_in_protocol
from verifier.rules.comparison import Comparison

_LARGEST_SHARE = 0.5  # past this, two excerpts take longer to check than one whole module


class Callees:
    """Follows the text of a `whole` module, which has no fault, while only its callees change."""

    def __init__(self, whole: Module, options: Options, report: Report) -> None:
        self._options, self._report = options, report
        texts = function_texts(whole.source.text)
        is_as_cut = texts and _holds_only(whole, list(texts.functions))
        self._texts = texts if is_as_cut and not any(map(_has_threads, whole.forms)) else None

    def advance(self, text: str, pass_name: str) -> Comparison | None:
        """The proof of the step to `text`, if there is one."""
        old, new = self._texts, self._texts and function_texts(text)
        if not (old and new) or (list(old.functions), old.end) != (list(new.functions), new.end):
            return None
        report, proofs = Report(), []
        # One function is replaced at a time, so its callees are the same on both sides.
        for name in [name for name, body in new.functions.items() if body != old.functions[name]]:
            following = old._replace(functions=old.functions | {name: new.functions[name]})
            try:
                proof = self._replace(name, old, following, pass_name, report)
            except Exception:  # the check of the whole module reports it, at its own line
                return None
            if not proof:
                return None
            old = following
            proofs.append(proof)
        if not proofs:
            return None
        self._texts = new
        self._report.extend(Report(modules=1, proved=report.proved, skipped=report.skipped))
        grounds = tuple(ground for proof in proofs for ground in proof.grounds)
        trusted = tuple(sorted({each for proof in proofs for each in proof.trusted}))
        return replace(proofs[0], method=method_of(grounds), grounds=grounds, trusted=trusted)

    def _replace(
        self, name: str, old: FunctionTexts, new: FunctionTexts, pass_name: str, report: Report
    ) -> Comparison | None:
        headers = {texts.functions[name].partition("\n")[0] for texts in (old, new)}
        if len(headers) > 1 or not headers.pop().startswith("private "):
            return None
        names = list(dict.fromkeys(old.with_callees(name) + new.with_callees(name)))
        sizes = {each: len(body) for each, body in old.functions.items()}
        if sum(map(sizes.__getitem__, names)) > _LARGEST_SHARE * sum(sizes.values()):
            return None
        before, after = _excerpt(old, names), _excerpt(new, names)
        # The callers were checked against the old signature, which may go on past its first line.
        if not (before and after) or _signature(before, name) != _signature(after, name):
            return None
        history = History(self._options, report, is_within_another=True)
        history.go_on_from(before, (0, None))
        comparison = history.advance(after, pass_name)
        # An assumption is about the kernel's arguments, and says nothing of a callee's.
        is_plain = not (
            comparison.assumptions or (self._options.certify and comparison.uncertified)
        )
        is_quiet = not (report.findings or report.remarks)
        return comparison if comparison.values is Values.PROVED and is_plain and is_quiet else None


def _excerpt(texts: FunctionTexts, names: list[str]) -> Module | None:
    """A module of these functions, if the first means the same wherever it is called."""
    module = next(read_modules(Source("", texts.module_of(names)), in_log=True))
    if not (_holds_only(module, [*names, END_MARK]) and is_private(module.functions[names[0]])):
        return None
    if names[0] in called_functions(module) or any(map(_needs_its_caller, module.forms)):
        return None
    return replace(module, is_excerpt=True)


def _holds_only(module: Module, names: list[str]) -> bool:
    """Whether the parser found these functions and nothing else, as the cut of the text did."""
    held = [op for block in module.root.blocks for op in block.ops]
    return list(module.functions) == names and held == list(module.functions.values())


def _signature(module: Module, name: str) -> object:
    return module.functions[name].form.attributes


def _has_threads(form: Form) -> bool:
    """Whether the op can tell threads apart, or has to do with the memory that they share."""
    return is_thread_number(form) or is_in_protocol(form)


def _needs_its_caller(form: Form) -> bool:
    """Whether a check of the op looks at guards, orders or arguments outside its function."""
    is_ordering = isinstance(form.meaning, Fence) or may_reorder(form)
    # Only the callers show whether any input keeps an assume. If none does, a proof is empty.
    is_promise = isinstance(form.meaning, Assume) or _has_hints(form)
    return is_ordering or is_promise or _has_threads(form)


def _has_hints(form: Form) -> bool:
    """A parameter's hint counts: an excerpt would take it to say that no caller passes poison."""
    attributes = form.attributes
    on_parameters = any(getattr(each, "fields", None) for each in attributes.get("arg_attrs", ()))
    return on_parameters or has_axis_claims(attributes) or bool(claims_on_arguments(attributes))
