"""Huawei's back end, triton-ascend, which lowers TTIR to memrefs and has no layouts."""

from verifier.targets.target import Role, Target, register

MERGE_CONCAT = "merge-concat-load-buffer"
# The chips for which the pipeline runs that pass.
CHIPS_THAT_MERGE = ("Ascend910_95", "Ascend950")

ASCEND = register(
    Target(
        name="triton-ascend",
        passes={f"*{MERGE_CONCAT}": Role.LAYOUT},
        only_checked_pass=MERGE_CONCAT,
        attribute="hacc.target",
        prefix="Ascend",
    )
)
