"""What must be alike in two modules before the values of their functions are worth comparing."""

from __future__ import annotations

from collections.abc import Collection

from verifier.ir.module import Module, Op
from verifier.ops.attributes import declared_claims, significant
from verifier.ops.declared_attributes import ARGUMENT_PROMISES, PROFILE_SCRATCH
from verifier.ops.functions import (
    SIGNATURE,
    argument_attributes,
    argument_conventions,
    called_functions,
    is_private,
)
from verifier.prover.symbolic.named_functions import named_among
from verifier.prover.symbolic.state import NotModelledError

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
    old, new = (significant(side.root.form, "sym_name", *_LAUNCH) for side in (before, after))
    if old != new:
        raise NotModelledError("the attributes of the module changed", after.root)
    for key in _LAUNCH:
        if key in before.attributes and before.attributes[key] != after.attributes.get(key):
            raise NotModelledError(f"{key} changed", after.root)
    # A rule checks such a claim only where it is made, and the launch needs it.
    for key in declared_claims(before.root.form):
        if before.attributes[key] and key not in after.attributes and not after.is_implied:
            raise NotModelledError(f"the module lost {key}", after.root)
    if (placed := _profile_scratch(after)) and placed != _profile_scratch(before):
        raise NotModelledError("the place of a third party's scratch memory changed", after.root)


def _profile_scratch(module: Module) -> list[object]:
    """Where the scratch of profilers and sanitizers lies, which no rule checks."""
    forms = {form for form in module.forms if "third_party_allocation" in form.attributes}
    if not forms:
        return []
    keys = (*PROFILE_SCRATCH, "ttg.global_scratch_memory_offset")
    places = [
        [op.form.attributes.get(key) for key in (*keys, "nbytes", "alignment")]
        for op in module.ops
        if op.form in forms or not op.form.attributes.keys().isdisjoint(keys)
    ]
    return [place for place in places if any(each is not None for each in place[: len(keys)])]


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
        if not is_private(old) and (is_private(new) if new else not is_partial):
            raise NotModelledError(f"@{name} is gone", old)
        if new is not None and new.form is not old.form:
            _check_function(name, old, new)
        if new is not None and old.regions[0] and name not in inlined:
            _check_signature(name, old, new)
            pairs.append((old, new))
    for name, new in after.functions.items():
        if name not in before.functions and not (
            is_private(new) or is_partial or not new.regions[0]
        ):
            raise NotModelledError(f"@{name} is new", new)
    swapped = set() if is_partial else _with_bodies(before) ^ _with_bodies(after)
    for name in sorted(named_among(after, swapped)):
        function = after.functions.get(name) or before.functions[name]
        raise NotModelledError(f"only one side defines @{name}, and an op names it", function)
    if is_partial and not pairs:
        raise NotModelledError("the two have no function in common")
    return pairs


def _with_bodies(module: Module) -> set[str]:
    return {name for name, function in module.functions.items() if function.regions[0]}


def _inlined(module: Module) -> set[str]:
    """The functions that are called, and that nothing but a plain call names."""
    private = {name for name, function in module.functions.items() if is_private(function)}
    called = private & called_functions(module) if private else private
    return called - named_among(module, called)


def _check_function(name: str, old: Op, new: Op) -> None:
    """The attributes that count even on a function that is compared as part of its callers."""
    if significant(old.form, *SIGNATURE) != significant(new.form, *SIGNATURE):
        raise NotModelledError(f"the attributes of @{name} changed", new)
    if is_private(old) != is_private(new):
        raise NotModelledError(f"the visibility of @{name} changed", new)
    if changed := argument_conventions(old) ^ argument_conventions(new):
        first, key = min(each[:2] for each in changed)
        raise NotModelledError(f"{key} changed on argument {first} of @{name}", new)
    # `hint-untrue` checks the other promises that a callee gains.
    if (position := raised_promise(old, new, ("tt.pointer_range",))) is not None:
        raise NotModelledError(f"@{name} expects more of argument {position} than it did", new)


def _check_signature(name: str, old: Op, new: Op) -> None:
    first, second = (f.form.attributes["function_type"] for f in (old, new))
    for types in ("inputs", "results"):
        if [t.erased for t in getattr(first, types)] != [t.erased for t in getattr(second, types)]:
            raise NotModelledError(f"the signature of @{name} changed", new)
    if not new.regions[0]:
        raise NotModelledError(f"@{name} lost its body", new)
    if (position := raised_promise(old, new, ARGUMENT_PROMISES)) is not None:
        raise NotModelledError(f"@{name} expects more of argument {position} than it did", new)


def raised_promise(old: Op, new: Op, keys: Collection[str]) -> int | None:
    """The first argument that gains or changes one of these promises."""
    for position in range(len(new.form.attributes.get("arg_attrs", ()))):
        now, then = (argument_attributes(function, position) for function in (new, old))
        if any(key in now and now[key] != then.get(key) for key in keys):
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
    return [(op.name, significant(op.form)) for op in others]
