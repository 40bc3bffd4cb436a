"""From the tokens of an op to its `Form`, which is the same for custom and generic text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from verifier.core.errors import InputError
from verifier.grammar.patterns import (
    GENERIC,
    REGION,
    Capture,
    Name,
    match,
    parameters,
    unprinted_type,
)
from verifier.grammar.tokens import AGAIN, Tokens, put
from verifier.ir.attributes import AsWritten, Dictionary, Named, Phrase, Word
from verifier.ir.module import Form
from verifier.ir.types import (
    UNPRINTED,
    FunctionType,
    OpaqueType,
    Type,
)
from verifier.ops import spec_of
from verifier.ops.declared_attributes import declaration_of
from verifier.ops.dialects import STABLE_SYNTAX
from verifier.ops.families.control import LLVM_FUNC
from verifier.ops.families.view import CONVERT_LAYOUT
from verifier.ops.meanings.control_flow import Function
from verifier.ops.properties import is_newer_property, stored_name
from verifier.ops.signature import DYNAMIC_ENTRY, TOKEN, Signature, derived, positions
from verifier.ops.spec import UNKNOWN, OpSpec, canonical_name

# Other dialects change their syntax from release to release: what does not fit is kept as opaque.
_STABLE = (*STABLE_SYNTAX, CONVERT_LAYOUT.name)
_FLAG_SETS = {"overflowFlags": "#arith.overflow", "fastmath": "#arith.fastmath"}


class OpReading(NamedTuple):
    """A form, and which names of the text are its operands and its regions' arguments."""

    form: Form
    operands: tuple[int, ...]
    arguments: tuple[tuple[tuple[int, Type], ...], ...]
    successors: tuple[str, ...]


class _Parts:
    """What a pattern captured, sorted by kind."""

    def __init__(self, captures: list[Capture], attributes: dict[str, Any]) -> None:
        self.attributes: dict[str, Any] = {}
        self.roles: dict[str, list[int]] = defaultdict(list)
        self.types: dict[str, list[Type]] = {}
        self.successors: list[str] = []
        self.parameters: list[Any] = []
        # An argument's type is a `Type`, or a variable's name and a position in its list.
        self.arguments: list[list[tuple[int, Type | tuple[str, int]]]] = [[]]
        for element, tokens in captures:
            self._take(element, tokens)
        for key, value in attributes.items():
            put(self.attributes, key, value)

    def _take(self, element: str, tokens: Sequence[Any]) -> None:
        name = element.strip("$&@^?*").partition(":")[0]
        names = [token.index for token in tokens if isinstance(token, Name)]
        if element[0] == "$":
            self.roles[name] += names
        elif element[0] == "&":
            self.roles[name] += names
            numbers = [DYNAMIC_ENTRY if isinstance(token, Name) else token for token in tokens]
            self.attributes[f"static_{name}"] = tuple(numbers)
        elif element[0] == "^":
            variable, _, role = name.partition("=$")
            self.arguments[-1] += [(index, (variable, n)) for n, index in enumerate(names[::2])]
            self.roles[role] += names[1::2]
        elif element[0] == "@":
            if element[-1] == "*":
                self.attributes[name] = (*self.attributes.get(name, ()), *tokens)
            elif tokens:
                is_flag = ":" in element and ":symbol" not in element
                self.attributes[name] = True if is_flag else tokens[0]
        elif element == "FLAGS":
            for flag in tokens:
                self.attributes[str(getattr(flag, "name", flag))] = getattr(flag, "params", True)
        elif element == "PARAMETERS":
            self.parameters = parameters(tokens)
            self.arguments[-1] += [(p.name.index, p.type) for p in self.parameters if p.name]
        elif element == "RETURNS":
            results = parameters(tokens)
            self.types["OUTPUTS"] = [result.type for result in results]
            self.attributes["res_attrs"] = tuple(result.attributes for result in results)
        elif element.startswith("SUCCESSOR"):
            self.successors += map(str, tokens)
        elif element == REGION:
            self.arguments.append([])
        elif element[0].isupper() and "=" in element:
            self.types[element.partition("=")[0]] = [unprinted_type(element)]
        elif element[0].isupper():
            self.types[name] = [_as_type(token, ":pointer" in element) for token in tokens]


def _as_type(token: Any, is_pointer: bool) -> Type:
    type_ = token if isinstance(token, Type) else OpaqueType(token)
    return derived("pointer", type_) if is_pointer else type_


def reading_of(name: str, is_generic: bool, text: Tokens, results: int) -> OpReading:
    """`results` counts those that are named; an op may leave all of them unnamed."""
    name = canonical_name(name)
    spec = spec_of(name)
    for key in sorted(text.in_braces & text.attributes.keys()):
        if is_newer_property(key, spec):
            put(text.attributes, f"{{{key}}}", text.attributes.pop(key))
    if is_generic:
        reading = _generic(name, spec, text)
    else:
        matches = (match(pattern, text.tokens) for pattern in spec.printed)
        readings = (
            _custom(spec, _Parts(found, text.attributes), results)
            for found in matches
            if found is not None
        )
        reading = next(filter(None, readings), None) or _opaque(name, spec, text, results)
    if results and results != len(reading.form.result_types):
        raise InputError(f"{name} has {len(reading.form.result_types)} results, not {results}")
    return reading


def _misfit(spec: OpSpec, what: str) -> OpSpec:
    if spec.name.startswith(_STABLE) or spec.has_regions:
        raise InputError(f"the {what} of this {spec.name} do not fit that op")
    return UNKNOWN


def _generic(name: str, spec: OpSpec, text: Tokens) -> OpReading:
    captures = match(GENERIC, text.tokens)
    if captures is None:
        raise InputError(f'expected "{name}"(operands) : (types) -> types')
    parts = _Parts(captures, text.attributes)
    operands, inputs, outputs = (
        parts.roles["operands"],
        parts.types["INPUTS"],
        parts.types["OUTPUTS"],
    )
    if len(operands) != len(inputs):
        raise InputError(f"{name} has {len(operands)} operands but {len(inputs)} operand types")
    if spec.known:
        parts.attributes.pop("resultSegmentSizes", None)
    segments = parts.attributes.pop("operandSegmentSizes", None)
    if not isinstance(segments, tuple) or not all(isinstance(size, int) for size in segments):
        segments = spec.segments(inputs) if spec.segments else None
    roles: dict[str, range] = {}
    if signature := spec.signature:
        places = positions(signature.operands, len(inputs), segments)
        if places is None or positions(signature.results, len(outputs)) is None:
            spec = _misfit(spec, "operands or results")
        else:
            roles = {
                slot.role: place for slot, place in zip(signature.operands, places, strict=True)
            }
    if segments and not roles:
        parts.attributes["operandSegmentSizes"] = segments
    attributes = _normal(spec, parts.attributes, outputs)
    if isinstance(spec.meaning, Function) and spec is not LLVM_FUNC:
        is_typed = isinstance(attributes.get("function_type"), FunctionType)
        if not is_typed or "sym_name" not in attributes:
            raise InputError(f"{name} needs a sym_name, and a function_type such as (i32) -> ()")
    form = Form(name, spec, attributes, tuple(inputs), tuple(outputs), roles)
    return OpReading(
        form, tuple(operands), ((),) * (len(parts.arguments) - 1), tuple(parts.successors)
    )


def _custom(spec: OpSpec, parts: _Parts, results: int) -> OpReading | None:
    signature = spec.signature
    assert signature is not None
    operands: list[int] = []
    inputs: list[Type] = []
    roles = {}
    for slot in signature.operands:
        names = parts.roles[slot.role]
        roles[slot.role] = range(len(operands), len(operands) + len(names))
        operands += names
        types = slot.types(parts.types)
        if types is not None and slot.expression == slot.variable and slot.arity == "*":
            inputs += types
        elif names:
            inputs += list([UNPRINTED] if types is None else types) * len(names)
    inputs = parts.types.get("INPUTS", inputs)
    if len(inputs) != len(operands):
        return None
    if isinstance(spec.meaning, Function):
        outputs: list[Type] = []
        for key, value in _function_attributes(parts).items():
            put(parts.attributes, key, value)
    else:
        outputs = parts.types.get("OUTPUTS", _result_types(signature, parts, results))
    if positions(signature.results, len(outputs)) is None or _is_overridden(spec, parts, outputs):
        return None
    try:
        arguments = tuple(
            tuple((n, t if isinstance(t, Type) else parts.types[t[0]][t[1]]) for n, t in region)
            for region in parts.arguments[:-1]
        )
    except (KeyError, IndexError):
        return None
    attributes = _normal(spec, parts.attributes, outputs)
    form = Form(spec.name, spec, attributes, tuple(inputs), tuple(outputs), roles)
    return OpReading(form, tuple(operands), arguments, tuple(parts.successors))


def _is_overridden(spec: OpSpec, parts: _Parts, results: Sequence[Type]) -> bool:
    """Whether custom text gives an attribute two values. Which one counts is up to its parser."""
    written = ((key.replace(AGAIN, ""), value) for key, value in parts.attributes.items())
    entries = {_in_one_spelling(spec, key, value, results) for key, value in written}
    return len(dict(entries)) < len(entries)


def _result_types(signature: Signature, parts: _Parts, named: int) -> list[Type]:
    """An optional token is never printed: it is there if a name is left over for it."""
    if [slot.expression for slot in signature.results] == ["_"]:
        return [UNPRINTED] * named
    types = [(slot, slot.types(parts.types) or []) for slot in signature.results]
    certain = [
        t
        for slot, each in types
        for t in each
        if not (slot.arity and t is TOKEN and not slot.variable)
    ]
    return [t for _, each in types for t in each] if named > len(certain) else certain


def _function_attributes(parts: _Parts) -> dict[str, Any]:
    inputs = tuple(parameter.type for parameter in parts.parameters)
    return {
        "function_type": FunctionType(inputs, tuple(parts.types.get("OUTPUTS", ()))),
        "arg_attrs": tuple(parameter.attributes for parameter in parts.parameters),
    }


def _opaque(name: str, spec: OpSpec, text: Tokens, results: int) -> OpReading:
    """Custom text with no known pattern: its values are operands, and the rest is an attribute."""
    if spec.signature is not None:
        spec = _misfit(spec, "operands, types or keywords")
    operands: list[int] = []
    arguments: list[list[tuple[int, Type]]] = [[]]
    tokens = text.tokens
    last_region = max((n for n, token in enumerate(tokens) if token is REGION), default=0)
    for position, token in enumerate(tokens):
        if token is REGION:
            arguments.append([])
        elif isinstance(token, Name):
            is_listed = position > 0 and (
                tokens[position - 1] == "(" or isinstance(tokens[position - 1], Type)
            )
            mark = tokens[position + 1] if position < last_region else None
            if mark == "=" or (
                mark == ":" and is_listed and tokens[position - 2] not in ("ins", "outs")
            ):
                arguments[-1].append((token.index, UNPRINTED))
            else:
                operands.append(token.index)
    flat = Phrase(tuple(Word("%") if isinstance(token, Name) else token for token in tokens))
    syntax = AsWritten(flat, tuple(_without_declared(spec, text.items)))
    form = Form(
        name,
        spec,
        {**{stored_name(k, spec): v for k, v in text.attributes.items()}, "syntax": syntax},
        (UNPRINTED,) * len(operands),
        (UNPRINTED,) * results,
        {},
    )
    labels = tuple(str(token) for token in tokens if isinstance(token, Word) and token[0] == "^")
    return OpReading(form, tuple(operands), tuple(map(tuple, arguments[:-1])), labels)


def _without_declared(spec: OpSpec, items: Sequence[Any]) -> Iterator[Any]:
    """The items of an op's text, but for the attributes in which two equal ops may differ."""
    for item in items:
        if not isinstance(item, Dictionary):
            yield item
        elif kept := tuple(entry for entry in item.items if not declaration_of(entry[0], spec)):
            yield Dictionary(kept)


def _normal(spec: OpSpec, attributes: dict[str, Any], results: Sequence[Type]) -> dict[str, Any]:
    """The attributes in one spelling each, without those that have their default."""
    normal: dict[str, Any] = {}
    for key, value in attributes.items():
        key, value = _in_one_spelling(spec, key, value, results)
        is_default = key in spec.defaults and value == spec.defaults[key]
        if key in ("arg_attrs", "res_attrs") and isinstance(value, tuple):
            is_default = not any(isinstance(entry, Dictionary) and entry.items for entry in value)
        if not is_default and not (key in ("overflow", "fastmath") and value == ("none",)):
            put(normal, stored_name(key, spec), value)
    return normal


def _in_one_spelling(
    spec: OpSpec, key: str, value: Any, results: Sequence[Type]
) -> tuple[str, Any]:
    key = spec.renamed.get(key, key)
    if isinstance(value, Named) and value.name == _FLAG_SETS.get(key):
        key, value = value.name.removeprefix("#arith."), value.params
    elif key in spec.enums and isinstance(value, int):
        value = spec.enums[key].get(value, value)
    elif key == "callee" and isinstance(value, Phrase) and value.parts[:-1] == ("@",):
        value = str(value.parts[-1])  # a name in quotes
    elif key in ("sym_name", "callee"):
        value = str(value).removeprefix("@") if isinstance(value, Word) else str(value)
    elif key == "value" and isinstance(value, Phrase) and value.parts[1:] == (":", *results):
        value = value.parts[0]
    return key, value
