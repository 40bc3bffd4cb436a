"""What tells each known bug from another fault of the same pass."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from verifier.ir.module import Module, Op, Value
from verifier.ir.types import TensorType, shape_of
from verifier.targets.known_bugs.bug import Evidence

Sign = Callable[[Evidence], bool]
_CONVERT = "ttg.convert_layout"


def says(words: str) -> Sign:
    return lambda evidence: words in evidence.finding.message


def shows(*names: str) -> Sign:
    """The finding points at an op of each of these names."""
    return lambda evidence: set(names) <= {op.name for op in evidence.shown}


def all_of(*signs: Sign) -> Sign:
    return lambda evidence: all(sign(evidence) for sign in signs)


def adds(name: str, flag: str | None = None) -> Sign:
    """The after has more ops of this name, and with this attribute, than the before."""

    def sign(evidence: Evidence) -> bool:
        before, after = (len(_ops(side, name, flag)) for side in (evidence.before, evidence.after))
        return evidence.before is not None and after > before

    return sign


def _ops(module: Module | None, name: str, flag: str | None = None) -> list[Op]:
    named = (op for op in (module.ops if module else ()) if op.name == name)
    return [op for op in named if flag is None or _has(op, flag)]


def _has(op: Op, flag: str) -> bool:
    return op.form.attributes.get(flag, False) is not False


def _users(module: Module, value: Value) -> Iterator[Op]:
    """The ops that use the value, in whichever layout."""
    for op in module.ops:
        if value in op.operands:
            yield from _users(module, op.results[0]) if op.name == _CONVERT else [op]


def _makers(module: Module, value: Value) -> set[Op]:
    """The ops from which the value is computed. Those that hold a block stand for its arguments."""
    found: set[Op] = set()
    waiting = [value]
    while waiting:
        if (op := module.definitions.get(waiting.pop())) is not None and op not in found:
            found.add(op)
            waiting += op.operands
    return found


def loop_combines_otherwise(evidence: Evidence) -> bool:
    """A reduction in a loop is split, though the loop does not carry it by its own combiner."""
    if (before := evidence.before) is None or not adds("tt.reshape", "efficient_layout")(evidence):
        return False
    in_loops = {inner for loop in _ops(before, "scf.for") for inner in loop.walk()}
    return any(
        user.name != reduce.regions[0][0].ops[0].name
        and any(last.name == "scf.yield" for v in user.results for last in _users(before, v))
        for reduce in _ops(before, "tt.reduce")
        if reduce in in_loops
        for user in _users(before, reduce.results[0])
    )


def reorders_before_a_reduction(evidence: Evidence) -> bool:
    """A reordering reshape was put before a reduction that the loop carries rightly."""
    return adds("tt.reshape", "efficient_layout")(evidence) and not loop_combines_otherwise(
        evidence
    )


def clones_reordering_reshape(evidence: Evidence) -> bool:
    had_one = bool(_ops(evidence.before, "tt.reshape", "allow_reorder"))
    return had_one and adds("tt.reshape", "allow_reorder")(evidence)


def masked_histogram(evidence: Evidence) -> bool:
    return any(op.name == "tt.histogram" and len(op.operands) == 2 for op in evidence.shown[:1])


def conversion_inside_an_if(evidence: Evidence) -> bool:
    in_ifs = {inner for op in _ops(evidence.after, "scf.if") for inner in op.walk()}
    is_yielded = shows("scf.yield")(evidence)
    return is_yielded and any(op.name == _CONVERT and op in in_ifs for op in evidence.shown)


def moves_between_surplus_ctas(evidence: Evidence) -> bool:
    """The two places are in different CTAs, of which there are more than any axis has elements."""
    places = evidence.finding.counterexample.get("places", ())
    result, ctas = evidence.shown[0].results[0].type, evidence.after.attributes["ttg.num-ctas"]
    is_small = isinstance(result, TensorType) and max(result.shape) < ctas
    return is_small and len({place.get("block") for place in places}) > 1


def signed_division_feeds_it(evidence: Evidence) -> bool:
    """The op at fault is a signed division or remainder, or has an operand that comes from one."""
    ops = evidence.shown[:1]
    ops += [m for op in ops for value in op.operands for m in _makers(evidence.after, value)]
    return any(op.name in ("arith.divsi", "arith.remsi") for op in ops)


def loop_loads_what_it_stores(evidence: Evidence) -> bool:
    """A loop loads and stores through one argument of the kernel."""
    before = evidence.before
    return before is not None and any(
        _arguments_behind(before, loop, "tt.load") & _arguments_behind(before, loop, "tt.store")
        for loop in _ops(before, "scf.for")
    )


def kernel_loads_what_it_stores(evidence: Evidence) -> bool:
    before = evidence.before
    return before is not None and bool(
        _arguments_behind(before, before.root, "tt.load")
        & _arguments_behind(before, before.root, "tt.store")
    )


def _arguments_behind(module: Module, within: Op, access: str) -> set[Value]:
    """The pointer arguments from which the addresses of these accesses are computed."""
    functions = module.functions.values()
    arguments = {v for f in functions for block in f.regions[0][:1] for v in block.arguments}
    addresses = [op.operands[0] for op in within.walk() if op.name == access]
    used = {v for address in addresses for op in _makers(module, address) for v in op.operands}
    return {value for value in arguments & {*used, *addresses} if "ptr" in str(value.type)}


def drops_a_loop_result(evidence: Evidence) -> bool:
    def carried(module: Module | None) -> int:
        return sum(len(loop.results) for loop in _ops(module, "scf.for"))

    return bool(_ops(evidence.before, "tt.split")) and carried(evidence.after) < carried(
        evidence.before
    )


def removes(name: str, flag: str | None = None) -> Sign:
    return lambda e: len(_ops(e.after, name, flag)) < len(_ops(e.before, name, flag))


def unmasks_an_atomic(evidence: Evidence) -> bool:
    had_mask = any(op.operand("mask") for op in _ops(evidence.before, "tt.atomic_rmw"))
    atomics = (op for op in evidence.shown if op.name.endswith("buffer_atomic_rmw"))
    return had_mask and any(op.operand("mask") is None for op in atomics)


def several(name: str) -> Sign:
    return lambda evidence: len(_ops(evidence.before, name)) > 1


def has_nested_loops(evidence: Evidence) -> bool:
    loops = _ops(evidence.before, "scf.for")
    return any(inner in loops and inner is not loop for loop in loops for inner in loop.walk())


def accesses_in_a_peeled_else(evidence: Evidence) -> bool:
    """The access at fault is a copy, outside the loop, of one in the `else` of a loop's `if`."""
    if (before := evidence.before) is None:
        return False
    after = evidence.after

    def origin(module: Module, op: Op) -> object:
        return op.name, module.excerpt(op).python

    olds = _accesses_in_an_else(before)
    return any(
        origin(before, old) == origin(after, new) and loops < old_loops
        for new, loops in _accesses_in_an_else(after).items()
        if new in evidence.shown
        for old, old_loops in olds.items()
    )


def _accesses_in_an_else(module: Module) -> dict[Op, int]:
    """Each, with the number of loops around it."""
    depths = Counter(inner for loop in _ops(module, "scf.for") for inner in loop.walk())
    blocks = (block for op in _ops(module, "scf.if") for arm in op.regions[1:] for block in arm)
    ops = (inner for block in blocks for op in block.ops for inner in op.walk())
    return {op: depths[op] for op in ops if op.form.spec.effect}


def hoists_a_load(evidence: Evidence) -> bool:
    """The op at fault is a load outside all loops, of which the pass has made more."""

    def outside(module: Module | None) -> set[Op]:
        in_loops = {inner for loop in _ops(module, "scf.for") for inner in loop.walk()}
        return set(_ops(module, "tt.load")) - in_loops

    loads = outside(evidence.after)
    return len(loads) > len(outside(evidence.before)) and not loads.isdisjoint(evidence.shown[:1])


def tests_trip_count_for_zero(evidence: Evidence) -> bool:
    """A trip count, which is negative for a reversed range, is compared to see if it is 0."""
    counts = (op.results[0] for op in _ops(evidence.after, "arith.ceildivsi"))
    users = (user for count in counts for user in _users(evidence.after, count))
    return has_nested_loops(evidence) and any(user.name == "arith.cmpi" for user in users)


def misaligns_padded_buffer(evidence: Evidence) -> bool:
    values = (value for op in evidence.shown for value in (*op.operands, *op.results))
    return says("not aligned")(evidence) and any("padded_shared" in str(v.type) for v in values)


def has_several_ctas(evidence: Evidence) -> bool:
    return bool(evidence.after.attributes.get("ttg.num-ctas", 1) > 1)


def remainder_breaks_a_vector(evidence: Evidence) -> bool:
    """A lowered vector that is only misaligned has another cause."""
    is_lowered = evidence.finding.lowered is not None
    return signed_division_feeds_it(evidence) and not (is_lowered and says("aligned")(evidence))


def loop_has_a_volatile_load(evidence: Evidence) -> bool:
    in_loops = {inner for loop in _ops(evidence.before, "scf.for") for inner in loop.walk()}
    return not in_loops.isdisjoint(_ops(evidence.before, "tt.load", "isVolatile"))


def multiplies_an_accumulator(evidence: Evidence) -> bool:
    """Tensor memory has got an axis of slots, though a loop reads an MMA's result in each trip."""
    bodies = (loop.regions[0][0].ops for loop in _ops(evidence.before, "scf.for"))
    names = ({op.name.removesuffix("_scaled") for op in body} for body in bodies)
    is_read = any({"ttng.tc_gen5_mma", "ttng.tmem_load"} <= each for each in names)
    is_of_an_mma = any(op.name.startswith("ttng.tc_gen5_mma") for op in evidence.shown)
    is_shown = is_of_an_mma or (is_read and shows("ttng.tmem_load")(evidence))
    return is_shown and _gives_tensor_memory_slots(evidence)


def misses_the_accumulators_slots(evidence: Evidence) -> bool:
    is_outside = any("slot outside its buffer" in note for note in evidence.finding.notes)
    return is_outside and _gives_tensor_memory_slots(evidence) and loop_resets_by_store(evidence)


def loop_resets_by_store(evidence: Evidence) -> bool:
    """A loop stores to tensor memory below all its `if`s and MMAs."""
    watched = ("scf.if", "ttng.tmem_store", "ttng.tc_gen5_mma", "ttng.tc_gen5_mma_scaled")
    bodies = (loop.regions[0][0].ops for loop in _ops(evidence.before, "scf.for"))
    orders = ([op.name for op in body if op.name in watched] for body in bodies)
    return any("scf.if" in names and names[-1] == "ttng.tmem_store" for names in orders)


def reads_an_unset_accumulator(evidence: Evidence) -> bool:
    """The first wrong value is poison from tensor memory, which has got an axis of slots."""
    is_poison = any("poison" in excerpt.label for excerpt in evidence.finding.excerpts[:1])
    is_read = is_poison and shows("ttng.tmem_load")(evidence)
    return is_read and has_nested_loops(evidence) and _gives_tensor_memory_slots(evidence)


def _gives_tensor_memory_slots(evidence: Evidence) -> bool:
    def rank(module: Module | None) -> int:
        buffers = (op.results[0].type for op in _ops(module, "ttng.tmem_alloc"))
        return sum(len(shape_of(buffer)) for buffer in buffers)

    return rank(evidence.after) > rank(evidence.before)


def two_dots_share_an_accumulator(evidence: Evidence) -> bool:
    starts = [op.operands[0] for op in _ops(evidence.before, "ttng.tmem_alloc") if op.operands]
    return len(set(starts)) < len(starts)


def uses_a_result_that_was_reset(evidence: Evidence) -> bool:
    """A loop yielded an accumulator or a constant, and the op at fault depends on that result."""
    if (before := evidence.before) is None or not _ops(before, "ttng.tmem_load"):
        return False
    used = _values_behind(before, evidence.shown)
    return any(
        result in used and _may_be_a_constant(before, value)
        for loop in _ops(before, "scf.for")
        for result, value in zip(loop.results, loop.regions[0][0].ops[-1].operands, strict=False)
    )


def _may_be_a_constant(module: Module, value: Value) -> bool:
    """Whether a select or an `if` gives the tensor, and a constant is one of the choices."""
    if (op := module.definitions.get(value)) is None or not isinstance(value.type, TensorType):
        return False
    choices = op.operands[1:] if op.name == "arith.select" else []
    if op.name == "scf.if" and value in op.results:
        choices = [arm[0].ops[-1].operands[op.results.index(value)] for arm in op.regions]
    makers = (module.definitions.get(choice) for choice in choices)
    return any(maker and maker.name == "arith.constant" for maker in makers)


def _values_behind(module: Module, ops: Iterable[Op]) -> set[Value]:
    """The values from which those of `ops` that are the module's are computed."""
    own = set(ops) & set(module.ops)
    sources = own.union(*(_makers(module, value) for op in own for value in op.operands))
    return {value for op in sources for value in op.operands}


def stands_in_an_if(evidence: Evidence) -> bool:
    """The op at fault is in an `if`, and the op that it conflicts with is above that `if`."""
    user, maker = evidence.shown[:2]
    insides = (set(op.walk()) for op in _ops(evidence.after, "scf.if"))
    return any(user in inside and maker not in inside for inside in insides)


def allocation_overwrites_an_operand(evidence: Evidence) -> bool:
    """The operand of an MMA, in shared or in tensor memory, is filled anew while it is read."""
    allocations = ("ttg.local_alloc", "ttng.tmem_alloc")
    is_shown = any(shows(name, "ttng.tc_gen5_mma")(evidence) for name in allocations)
    return is_shown and says("may overwrite")(evidence)


def copies_with_a_fill(evidence: Evidence) -> bool:
    """The buffer at fault is filled from a `local_load`, and some copy has an `other`."""
    after, allocation = evidence.after, evidence.shown[0]
    sources = {op.name for value in allocation.operands for op in _makers(after, value)}
    copies = _ops(after, "ttg.async_copy_global_to_local")
    return "ttg.local_load" in sources and any(copy.operand("other") for copy in copies)


def is_specialised(evidence: Evidence) -> bool:
    return bool(_ops(evidence.before, "ttg.warp_specialize"))


def wgmma_operand_has_another_use(evidence: Evidence) -> bool:
    """A loaded tile is put in shared memory, and is used in registers too."""
    if (before := evidence.before) is None or not shows("ttng.warp_group_dot")(evidence):
        return False
    loads = _ops(before, "tt.load") + _ops(before, "tt.descriptor_load")
    uses = ({user.name for user in _users(before, load.results[0])} for load in loads)
    return any(names > {"ttg.local_alloc"} for names in uses)


def refills_above_a_conditional_mma(evidence: Evidence) -> bool:
    """The copy at fault stands between the wait and an MMA in an `scf.if`."""
    shown = sorted(evidence.shown, key=lambda op: op.line)
    names = ["ttg.async_wait", "ttg.async_copy_global_to_local", "ttng.tc_gen5_mma"]
    conditional = {op for choice in _ops(evidence.after, "scf.if") for op in choice.walk()}
    return [op.name for op in shown] == names and shown[-1] in conditional


def yields_chosen_pointers(evidence: Evidence) -> bool:
    chosen = {op.results[0] for op in _ops(evidence.after, "arith.select")}
    yielded = {v for op in evidence.shown if op.name == "scf.yield" for v in op.operands}
    return any("ptr" in str(value.type) for value in chosen & yielded)


def reuses_a_quotient(evidence: Evidence) -> bool:
    """The op is a signed division, or takes elements for equal that are computed from one."""
    operands = (value for op in evidence.shown[:1] for value in op.operands)
    names = {op.name for value in operands for op in _makers(evidence.after, value)}
    is_reused = says("gets the result for")(evidence) and "arith.divsi" in names
    return is_reused or shows("arith.divsi")(evidence)


def stores_an_invariant_loop_result(evidence: Evidence) -> bool:
    """The op at fault depends on a result for which its loop yields a value from outside."""
    if (before := evidence.before) is None:
        return False
    used = _values_behind(before, evidence.shown)
    for loop in _ops(before, "scf.for"):
        inside, pairs = (
            set(loop.walk()),
            zip(loop.results, loop.regions[0][0].ops[-1].operands, strict=False),
        )
        if any(
            result in used and before.definitions.get(value) not in inside
            for result, value in pairs
        ):
            return True
    return False


def loads_a_slot_above_its_store(evidence: Evidence) -> bool:
    """The first use of some view of a buffer is a load, and the second a store."""
    after = evidence.after
    slots = (op.results[0] for op in _ops(after, "ttg.memdesc_index"))
    uses = ([user.name for user in _users(after, slot)] for slot in slots)
    return ["ttg.local_load", "ttg.local_store"] in uses


def compares_a_loop_result(evidence: Evidence) -> bool:
    """A comparison that stands outside all loops is computed from the result of one."""
    if (before := evidence.before) is None:
        return False
    loops = set(_ops(before, "scf.for"))
    in_loops = {inner for loop in loops for inner in loop.walk()}
    operands = (v for op in _ops(before, "arith.cmpi") if op not in in_loops for v in op.operands)
    return any(loops & _makers(before, value) for value in operands)
