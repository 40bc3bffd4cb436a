"""The faults that a pipeliner might make, as mutations of its output. See `value_mutations`."""

from functools import partial

from value_mutations import (
    FLAGS,
    GUARD_CHANGES,
    INTEGER_CHANGES,
    MUTATIONS,
    NAME,
    changing,
    edited,
)

WAIT_EDITS = [
    (r"((?:num|pendings) = )(\d+)", lambda found: f"{found[1]}{int(found[2]) + 1}"),
    (r"((?:num|pendings) = )(\d+)", lambda found: f"{found[1]}{int(found[2]) + 2}"),
    (r"((?:num|pendings) = )([1-9])", lambda found: f"{found[1]}{int(found[2]) - 1}"),
    (rf"(_wait ){NAME}, ({NAME} \{{num)", r"\1\2"),
    (rf"(barrier_expect {NAME}, )(\d+)", lambda found: f"{found[1]}{int(found[2]) // 2}"),
    (rf"(init_barrier {NAME}), 1", r"\1, 2"),
    (r"^\s*(ttng\.(wait_barrier|barrier_expect|tc_gen5_commit)|ttg\.local_store) .*", ""),
    (r"^.* = (ttg\.async_commit_group).*", r"%extra = \1\n\g<0>"),
]
PARITY_EDITS = [(rf"arith\.xori ({NAME}, {NAME} : i32)", r"arith.ori \1")]
COMPARISON_EDITS = [
    (r"(cmpi s[lg])t(.* : i32$)", r"\1e\2"),
    (r"(cmpi s[lg])e(.* : i32$)", r"\1t\2"),
    (r"cmpi s(.* : i32$)", r"cmpi u\1"),
]
_SCALAR = "i32$"
_OTHER_VALUE = ["%yes = arith.constant true\n%new = arith.select %yes, {other}, {old} : {type}"]
PIPELINE_MUTATIONS = {
    "wait": partial(edited, edits=WAIT_EDITS),
    "slot": changing("memdesc_index", _SCALAR, INTEGER_CHANGES),
    "view": changing(r"scf\.|local_load|dot|mma|copy|barrier", r"!ttg\.memdesc", _OTHER_VALUE),
    "token": changing(r"scf\.|wait", r"!ttg\.async\.token", _OTHER_VALUE),
    "parity": changing("wait_barrier", _SCALAR, INTEGER_CHANGES),
    "parity flip": partial(edited, edits=PARITY_EDITS),
    "predicate": changing(r"splat|ttng\.|async_copy|load|store|extui", FLAGS, GUARD_CHANGES),
    "comparison": partial(edited, edits=COMPARISON_EDITS),
    "bound": changing(r"scf\.for|cmpi|subi", _SCALAR, INTEGER_CHANGES),
    "peeled iteration": changing(r"scf\.if|select", "i1$", GUARD_CHANGES),
    **{kind: MUTATIONS[kind] for kind in ("operand", "order", "lifetime")},
}
