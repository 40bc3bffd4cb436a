"""The op table: reading a meaning never fails, and the newer ops keep their stored digests."""

from dataclasses import replace

import pytest

from verifier.core.errors import InputError
from verifier.driver.baseline.fingerprints import SnapshotDigests
from verifier.grammar import parse_modules
from verifier.ir.types import I32, UNPRINTED, TensorType
from verifier.ops.meanings.asynchronous import Issue
from verifier.ops.meanings.on_memory import LocalBuffer, Padding, Pointers, Read, Write
from verifier.ops.spec import op, spec_of

ODD_VALUES = (-1, 2**70, "odd", (), ("odd", 1), True)
ODD_TYPES = (I32, UNPRINTED, TensorType((3, -1, 0), I32, None))


def variants(form):
    """The form with one attribute dropped or garbled, or with one type replaced."""
    for key in form.attributes:
        others = {name: value for name, value in form.attributes.items() if name != key}
        yield replace(form, attributes=others)
        yield from (replace(form, attributes={**others, key: odd}) for odd in ODD_VALUES)
    for field in ("operand_types", "result_types"):
        types = getattr(form, field)
        for n in range(len(types)):
            for odd in ODD_TYPES:
                yield replace(form, **{field: (*types[:n], odd, *types[n + 1 :])})


def test_an_ill_formed_op_has_a_meaning_or_none(corpus):
    forms = {}
    for path in sorted(corpus.rglob("*.*ir")):
        try:
            modules = parse_modules(path.read_text())
        except InputError:
            continue
        forms |= {(f.name, *f.attributes): f for module in modules for f in module.forms}
    kinds = {type(each.meaning) for form in forms.values() for each in variants(form)}
    assert len(kinds) > 25


def test_a_second_definition_is_refused():
    first = spec_of("tt.join")
    with pytest.raises(ValueError, match=r"tt\.join is defined twice"):
        op("tt.join")
    assert spec_of("tt.join") is first


def function(body, arguments=""):
    return f"module {{\ntt.func @f(%p: !tt.ptr<i32>, %c: i1, %n: i32{arguments}) {{\n{body}\ntt.return\n}}\n}}"


def test_a_copy_is_an_issue_of_a_read_into_a_write():
    buffer = "!ttg.memdesc<4xi32, #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>, #ttg.shared_memory, mutable>"
    body = (
        f"%t = amdg.buffer_load_to_local %p[%o] into %b : !tt.ptr<i32>[tensor<4xi32>] -> {buffer}"
    )
    (module,) = parse_modules(function(body, f", %o: tensor<4xi32>, %b: {buffer}"))
    match module.ops[2].form.meaning:
        case Issue(Write(place, Read(source, other))):
            assert (place, source, other) == (LocalBuffer(0), Pointers(1, 2, None), Padding.ZERO)
        case meaning:
            pytest.fail(f"the copy means {meaning}")


WAITS = [
    "tt.grid_dependency_launch_dependents",
    "amdg.cond_barrier %c",
    "amdgpu.cond_barrier %c",
    "amdg.memory_counter_wait load(0) ds(1)",
    "amdgpu.memory_counter_wait store(2)",
    "amdg.cluster_barrier_arrive",
    "amdg.cluster_barrier_wait",
]
OPAQUE = [
    '%m = "ttg.mask"(%c) ({\nttg.mask.return %n : i32\n}) : (i1) -> i32',
    "%t = nvws.create_token {loadType = 1 : i32, numBuffers = 2 : i32} : tensor<2x!nvws.token>",
    "nvws.producer_acquire %t, %n, %c : tensor<2x!nvws.token>, i32, i1",
    "nvws.producer_commit %t, %n : tensor<2x!nvws.token>, i32",
    "nvws.consumer_wait %t, %n, %c : tensor<2x!nvws.token>, i32, i1",
    "nvws.consumer_release %t, %n : tensor<2x!nvws.token>, i32",
    "%q = llvm.mlir.zero : !llvm.ptr",
    "%l = amdg.masked_load %q, %c, %n : (!llvm.ptr, i1, i32) -> i32",
    "amdgpu.masked_store %q, %l, %c : !llvm.ptr, i32, i1",
]


@pytest.mark.parametrize("wait", WAITS)
def test_a_wrong_value_is_replayed_past_a_wait(verify_pair, wait):
    before = function(f"%v = arith.addi %n, %n : i32\n{wait}\ntt.store %p, %v : !tt.ptr<i32>")
    assert verify_pair(before, before.replace("addi", "subi"))["verdict"] == "refuted"


@pytest.mark.parametrize("wait", WAITS)
def test_a_wait_may_not_be_dropped(verify_pair, wait):
    assert verify_pair(function(wait), function(""))["verdict"] == "unknown"


def test_ops_that_were_unknown_keep_their_digests():
    """The digest was computed by commit c64362b, whose baselines must stay valid."""
    (module,) = parse_modules(function("\n".join(WAITS + OPAQUE)))
    assert [form.name for form in module.forms if not form.spec.known] == ["llvm.mlir.zero"]
    outline = SnapshotDigests()
    outline.add(module)
    digests = (*outline.effects, *outline.ops.values(), *outline.values.values())
    assert f"{sum(int(digest, 16) for digest in digests):x}" == "147dbd73ddc651232d5a3bd77c0df57ab8"
