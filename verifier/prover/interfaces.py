"""What must be alike in two modules before the values of their functions are worth comparing."""

from __future__ import annotations

from typing import Any

from verifier.ir.attributes import NO_ENTRIES, spell
from verifier.ir.module import Module, Op
from verifier.ops.attributes import significant
from verifier.ops.meanings import Call
from verifier.prover.symbolic.state import NotModelledError

_SIGNATURE = ("function_type", "arg_attrs", "res_attrs", "sym_visibility", "sym_name")
# The pass that assigns layouts adds these. None may change them.
_LAUNCH = ("ttg.target", "ttg.num-ctas", "ttg.num-warps", "ttg.threads-per-warp")


def paired_modules(before: Module, after: Module) -> list[tuple[Module, Module]]:
    """The modules that hold the functions. Siblings are paired by name, and then in order."""
    if not (before.parts and after.parts):
        return [(before, after)]
    olds, news = (sorted(side.parts, key=_name_of) for side in (before, after))
    if list(map(_name_of, olds)) != list(map(_name_of, news)):
        raise NotModelledError("a module was added, removed or renamed", after.root)
    _check_attributes(before, after)
    pairs = zip(olds, news, strict=True)
    return [inner for old, new in pairs for inner in paired_modules(old, new)]


def _name_of(module: Module) -> str:
    return str(module.attributes.get("sym_name", ""))


def _check_attributes(before: Module, after: Module) -> None:
    old, new = (significant(side.attributes, "sym_name", *_LAUNCH) for side in (before, after))
    if old != new:
        raise NotModelledError("the attributes of the module changed", after.root)
    for key in _LAUNCH:
        if key in before.attributes and before.attributes[key] != after.attributes.get(key):
            raise NotModelledError(f"{key} changed", after.root)


def entry_points(before: Module, after: Module) -> list[tuple[Op, Op]]:
    """The functions to compare. A private one that is called counts as part of its callers."""
    if _globals(before) != _globals(after):
        raise NotModelledError("the modules differ outside their functions", after.root)
    _check_attributes(before, after)
    inlined = _inlined(before)
    is_partial = before.is_implied != after.is_implied  # a log may print one function alone
    pairs = []
    for name, old in before.functions.items():
        new = after.functions.get(name)
        if not _is_private(old) and (_is_private(new) if new else not is_partial):
            raise NotModelledError(f"@{name} is gone", old)
        if new is not None and significant(old.form.attributes, *_SIGNATURE) != significant(
            new.form.attributes, *_SIGNATURE
        ):
            raise NotModelledError(f"the attributes of @{name} changed", new)
        if new is not None and old.regions[0] and name not in inlined:
            _check_signature(name, old, new)
            pairs.append((old, new))
    for name, new in after.functions.items():
        if name not in before.functions and not (
            _is_private(new) or is_partial or not new.regions[0]
        ):
            raise NotModelledError(f"@{name} is new", new)
    if is_partial and not pairs:
        raise NotModelledError("the two have no function in common")
    return pairs


def argument_attributes(function: Op, position: int) -> dict[str, Any]:
    entries = function.form.attributes.get("arg_attrs", ())
    return getattr(entries[position] if position < len(entries) else NO_ENTRIES, "fields", {})


def _inlined(module: Module) -> set[str]:
    """The functions that are called, and that nothing but a plain call names."""
    private = {name for name, function in module.functions.items() if _is_private(function)}
    called, named = set(), set()
    for form in module.forms if private else ():
        attributes = significant(form.attributes, *_SIGNATURE)
        if isinstance(form.meaning, Call) and [key for key, _ in attributes] == ["callee"]:
            called.add(attributes[0][1])
        elif attributes and (isinstance(form.meaning, Call) or not form.spec.known):
            text = " ".join(spell(value) for _, value in attributes)
            named |= {name for name in private if name in text}
    return (called & private) - named


def _is_private(function: Op) -> bool:
    return function.form.attributes.get("sym_visibility") == "private"


def _check_signature(name: str, old: Op, new: Op) -> None:
    first, second = (f.form.attributes["function_type"] for f in (old, new))
    for types in ("inputs", "results"):
        if [t.erased for t in getattr(first, types)] != [t.erased for t in getattr(second, types)]:
            raise NotModelledError(f"the signature of @{name} changed", new)
    if not new.regions[0]:
        raise NotModelledError(f"@{name} lost its body", new)
    if (position := raised_expectation(old, new)) is not None:
        raise NotModelledError(f"@{name} expects more of argument {position} than it did", new)


def raised_expectation(old: Op, new: Op) -> int | None:
    """The first argument that has an attribute which it did not have."""
    for position in range(len(new.form.attributes.get("arg_attrs", ()))):
        now, then = (argument_attributes(function, position) for function in (new, old))
        if not now.items() <= then.items():
            return position
    return None


def _globals(module: Module) -> object:
    functions = set(module.functions.values())
    others = [
        op
        for region in module.root.regions
        for block in region
        for op in block.ops
        if op not in functions
    ]
    if any((op.regions and op.regions[0]) or op.results for op in others):
        raise NotModelledError("the module holds code outside its functions")
    return [(op.name, significant(op.form.attributes)) for op in others]
