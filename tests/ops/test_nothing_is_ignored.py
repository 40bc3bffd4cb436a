"""Each operand and property of each modelled op reaches its terms, unless a reason is given here.

The ops are written from their signatures, so a new op is covered as soon as it is defined.
"""

import re
import subprocess
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest
from project import ROOT

from verifier.grammar import parse_modules
from verifier.ops.declared_attributes import declaration_of
from verifier.ops.dialects import BUFFER_IR
from verifier.ops.meanings.control_flow import Forwarding, Identity
from verifier.ops.properties import PROPERTIES, stored_name
from verifier.ops.signature import Operand
from verifier.ops.spec import SPECS
from verifier.prover.kernel.algebra import Terms
from verifier.prover.protocol.footprints import footprint, is_in_protocol, only_orders
from verifier.prover.protocol.skeleton import followed_operands
from verifier.prover.symbolic.functions import Privacy, Reading, execution_of
from verifier.prover.tactics.congruence import reachable

BUFFER = "!ttg.memdesc<4x4xf32, #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>, #ttg.shared_memory, mutable>"
TILE = "tensor<4x4x{}>".format
BY_EXPRESSION = {"tok": "!ttg.async.token", "D": "!tt.tensordesc<4x4xf32>", "M": BUFFER}
BY_EXPRESSION |= {name: name for name in ("i1", "i16", "i32", "i64")}
BY_ROLE = {"ptr": TILE("!tt.ptr<f32>"), "mask": TILE("i1"), "condition": TILE("i1")}
BY_ROLE |= {"buffer": BUFFER, "barrier": BUFFER, "offsets": TILE("i32"), "predicate": "i1"}
# Two values for each property. None leaves it out.
VALUES = {
    "overflow": (None, "#arith.overflow<nsw>"),
    "fastmath": (None, "#arith.fastmath<nnan>"),
    "order": ("array<i32: 0, 1>", "array<i32: 1, 0>"),
    "offsets": ("array<i32: 0, 0>", "array<i32: 0, 4>"),
    "async_ops": ("[#nvws.async_op<none>]", "[#nvws.async_op<tc5mma>]"),
    "isVolatile": (None, "true"),
    "pure": ("false", "true"),
    "value": ("1 : i32", "2 : i32"),
    "test.mark": (None, "unit"),
} | dict.fromkeys(("kind", "sem", "padding", "atomic_rmw_op"), ("1 : i32", "2 : i32"))
NUMBERS, SPELLINGS = ("0 : i32", "1 : i32"), {"overflow": "overflowFlags"}
KEYWORDS = ("exact", "nneg", "lhs", "rhs")  # other spellings of properties that are tried

# By role, or by op and role.
IDLE_OPERANDS = {
    "token": "only guides the scheduler",
    "stride": "chooses how the cache is swizzled",
}
IDLE_IN_PROTOCOLS = {
    "ttg.async_commit_group tokens": "a commit closes a group of all copies",
    "ttng.warp_group_dot_wait values": "handed on as they are",
    "ttng.wait_barrier buffers": "only keep their buffers alive",
    "ttng.tc_gen5_commit buffers": "pick the CTAs to tell, and a cluster's barriers are undecided",
    "ttng.async_tma_copy_global_to_local offsets": "undecided if there are any",
    "stage": "undecided unless it is 0",
    "phase": "undecided unless it is 0",
}
IDLE_PROPERTIES = {
    "two_ctas": "launch-mismatch checks it",
    "ttg.local_alloc alignment": "buffer-misplaced checks the offset that it leads to",
    "ttng.tmem_alloc alignment": "buffer-misplaced checks the offset that it leads to",
    "tt.expand_dims axis": "view-shape holds it to the result's shape",
}
# What the headers of the newest release lack: older properties, and attributes that its passes read.
NOT_IN_HEADERS = {
    "tt.load boundaryCheck",
    "tt.load padding",
    "tt.store boundaryCheck",
    "ttng.tmem_subslice N",
    "ttng.tmem_alloc alignment",
    "ttng.tmem_alloc tensor_memory_row_offset",
}


def type_of(slot, name):
    is_buffer = "memdesc" in name or "tmem_subslice" in name or "tmem_copy" in name
    if slot.expression in BY_EXPRESSION or slot.role in BY_ROLE:
        return BY_EXPRESSION.get(slot.expression) or BY_ROLE[slot.role]
    is_factor = "tc_gen5" in name or (name.endswith("_alloc") and slot.role != "value")
    return BUFFER if is_buffer or is_factor else TILE("f32" if slot.expression != "O" else "i32")


def written(spec, **attributes):
    """A function that gives the op one operand in each role, and returns its results."""
    signature = spec.signature
    inputs, outputs = (
        [type_of(slot, spec.name) for slot in slots]
        for slots in ((signature.operands, signature.results) if signature else ((), ()))
    )
    outputs = outputs[:2] if spec.name == "ttng.tmem_load" else outputs
    given = {key: VALUES.get(key, NUMBERS)[0] for key in properties_of(spec)} | attributes
    entries = [f"{SPELLINGS.get(k, k)} = {v}" for k, v in given.items() if v is not None]
    entries += [f"operandSegmentSizes = array<i32: {', '.join('1' * len(inputs))}>"] * bool(inputs)
    names, results = (
        ", ".join(f"%{letter}{n}" for n in range(len(types)))
        for letter, types in (("a", inputs), ("r", outputs))
    )
    parameters = ", ".join(f"%a{n}: {type_}" for n, type_ in enumerate([*inputs, BUFFER]))
    takes, gives = ", ".join(inputs), ", ".join(outputs)
    (module,) = parse_modules(
        f"tt.func public @f({parameters}) -> ({gives}) {{\n"
        f'{results}{" = " * bool(outputs)}"{spec.name}"({names}) {{{", ".join(entries)}}} : ({takes}) -> ({gives})\n'
        f"tt.return {results}{' : ' * bool(outputs)}{gives}\n}}\n"
    )
    return module, module.functions["f"].regions[0][0].ops[0]


def properties_of(spec):
    own = (key for key in PROPERTIES if stored_name(key, spec) == key and key not in KEYWORDS)
    return [key for key in own if not declaration_of(key, spec) and key != "allow_reorder"]


def executed(module, terms):
    return execution_of(module.functions["f"], module, terms, Reading({}, Privacy.NONE))


def is_plain(spec):
    """Control flow, and triton-ascend's ops, have tests of their own."""
    if not spec.meaning or spec.ends_in or spec.has_regions or spec.name.startswith(BUFFER_IR):
        return False
    is_control = isinstance(spec.meaning, Forwarding) and not isinstance(spec.meaning, Identity)
    return not (is_control or spec.name.startswith("cf.") or spec.name in ("tt.cat", "tt.call", "func.call"))  # fmt: skip


MODELLED = [name for name, spec in SPECS.items() if is_plain(spec)]


def unexcused(name, parts, *reasons):
    excused = set().union(*reasons)
    return [part for part in parts if excused.isdisjoint((part, f"{name} {part}"))]


def named_operands(part):
    if isinstance(part, Operand):
        return {part}
    inner = [getattr(part, each.name) for each in fields(part)] if is_dataclass(part) else part
    return set().union(*map(named_operands, inner)) if isinstance(inner, tuple | list) else set()


@pytest.mark.parametrize("name", MODELLED)
def test_each_operand_reaches_the_terms(name):
    module, op = written(SPECS[name])
    execution = executed(module, Terms())
    used = reachable(execution.behaviour)
    lost = [role for role, (n,) in op.form.roles.items() if execution.arguments[n] not in used]
    assert op.form.spec.known
    assert unexcused(name, lost, IDLE_OPERANDS) == []


@pytest.mark.parametrize("name", MODELLED)
def test_each_property_and_an_unknown_attribute_change_the_terms(name):
    spec, terms = SPECS[name], Terms()

    def behaviour(key, value):
        found = executed(written(spec, **{key: value})[0], terms).behaviour
        return found.observed, found.conditions

    keys = [*properties_of(spec), "test.mark"]
    pairs = {key: [behaviour(key, value) for value in VALUES.get(key, NUMBERS)] for key in keys}
    lost = [key for key, (first, second) in pairs.items() if first == second]
    assert unexcused(name, lost, IDLE_PROPERTIES) == []


@pytest.mark.parametrize("name", MODELLED)
def test_each_operand_that_a_synchronous_form_drops_is_explored(name):
    form = written(SPECS[name])[1].form
    explored = set(followed_operands(form, obeys_tokens=True))
    if footprint(form) and is_in_protocol(form):
        explored |= named_operands(form.meaning)
    elif not only_orders(form) or not form.spec.signature:
        return
    lost = [role for role, (n,) in form.roles.items() if n not in explored]
    assert unexcused(name, lost, IDLE_OPERANDS, IDLE_IN_PROTOCOLS) == []


def test_each_name_that_the_source_reads_has_its_ops():
    reading = re.compile(
        r'(?:attributes(?:\.get\(|\[)|integer\((?:[\w.]+, )?|_map_by\()"(\w+)"'
        r'|"(\w+)" (?:not )?in [\w.]*attributes\b'
    )
    sources = (path.read_text() for path in (ROOT / "verifier").rglob("*.py"))
    read = {first or second for text in sources for first, second in reading.findall(text)}
    read |= {key for spec in SPECS.values() for key in spec.reads.split() if "." not in key}
    # Every op may be given a cache, which changes no value; the reader takes out the segments.
    free = {"cache", "cacheModifier", "cachePolicy", "operandSegmentSizes", "numWarps"}
    assert read - PROPERTIES.keys() - free == set()


def test_the_ops_of_each_property_are_those_of_tritons_headers(triton_python):
    script = "import triton; print(triton.__path__[0])"
    folder = Path(subprocess.check_output([triton_python, "-c", script], text=True).strip())
    declaration = re.compile(
        r'^class \w+Op : public.*?getAttributeNames\(\) \{(.*?)\n  \}.*?getOperationName\(\) \{\s*return ::llvm::StringLiteral\("(.*?)"\)',
        re.DOTALL | re.MULTILINE,
    )
    headers = [path.read_text() for path in folder.glob("include/**/Triton*/IR/Ops.h.inc")]
    wrong, checked = set(), 0
    for names, name in (found for text in headers for found in declaration.findall(text)):
        if spec := SPECS.get(name):
            real = {spec.renamed.get(key, key) for key in re.findall(r'"(\w+)"', names)}
            own = {key for key in PROPERTIES if stored_name(key, spec) == key}
            wrong |= {f"{name} {key}" for key in own ^ (real & PROPERTIES.keys())}
            checked += 1
    assert checked > 100
    assert wrong == NOT_IN_HEADERS
