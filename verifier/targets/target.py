"""How a target is declared, and what the registered targets say of a pass."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import Flag, auto
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from verifier.ir.module import Module
    from verifier.ops.instructions import Instruction
    from verifier.targets.copy_engines.engine import CopyEngine
    from verifier.targets.instructions.spelling import Spelling


class Role(Flag):
    """What a pass is. A pass with no role is still compared, under no assumption."""

    # What its check must decide, and may assume. `rules/values/allowances.py` has the details.
    LAYOUT = auto()  # its values must be decided: an open proof is `unknown`, not `not-covered`
    SCHEDULER = auto()  # moves loads past stores, so it may assume that pointers are distinct
    PLACES_WAITS = auto()  # or moves accesses past them; pending work has pointers of its own
    SPLITS_POINTERS = auto()  # into a base and a narrow offset, which it may assume not to wrap
    DERIVES_LOOP_BOUNDS = auto()  # a witness may not be so large that the new bounds wrap
    PIPELINES = auto()  # gives the MMAs that earlier passes made asynchronous their waits
    SANITIZER = auto()  # changes what the kernel does, by design

    # What it exists to establish. It is refuted if its output lacks that, changed or not.
    ASSIGNS_DESCRIPTORS = auto()  # every accessed descriptor has an encoding
    PLACES_SHARED_MEMORY = auto()  # every buffer in shared memory has an offset
    PLACES_TENSOR_MEMORY = auto()  # every buffer in tensor memory has a row and a column
    INSERTS_BARRIERS = auto()  # no two threads race on shared or tensor memory
    INSERTS_PROXY_FENCES = auto()  # a fence stands between a thread's access and an engine's
    INSERTS_TENSOR_WAITS = auto()  # an access to tensor memory is over before its cells are reused

    # Where it stands in a compile.
    STARTS_COMPILE = auto()  # the first pass of a compile
    FOLLOWS_FLATTENING = auto()  # also runs right after FLATTENS_LOOPS, where it starts no compile
    CONVERSION = auto()  # from one dialect to another; no stage of a compile ends with one
    ASSIGNS_LAYOUTS = auto()  # turns TTIR into TTGIR, once in a compile
    FLATTENS_LOOPS = auto()  # turns loops into plain branches
    LOWERING = auto()  # to LLVM: the last pass in scope

    # What it prints while it runs.
    NESTS_CLEANUP = auto()  # does its work through a nested CLEANUP pass: the two are one run
    CLEANUP = auto()
    DUMPS_PARTITIONS = auto()  # runs other passes on a temporary module for each warp partition


NO_ROLE = Role(0)


class Banks(NamedTuple):
    """The banks of shared memory, each 4 bytes wide. The default is NVIDIA's.

    A warp's access is served in groups of as many lanes as fill the banks once. The lanes of a
    group are neighbours; but in a load of 16 bytes, they differ by XORs of any `wide_load_lanes`.
    """

    number: int = 32
    wide_load_lanes: tuple[int, ...] = ()


class Gpu(NamedTuple):
    """What launch code may ask about a GPU. `run --target` answers with these, having none."""

    product: str
    capability: tuple[int, int]  # as PyTorch reports it
    warp_size: int
    shared_memory_kib: int  # the most that one program may have
    multiprocessors: int


class Target(NamedTuple):
    """One back end of Triton, or the pipeline that all back ends share."""

    name: str
    # By flag name. One `*` stands for any text, so that a fork's or a later release's pass matches.
    passes: Mapping[str, Role]
    # The first passes of each stage that follows another. An override can only stand before these.
    stage_openings: tuple[tuple[str, ...], ...] = ()
    # The last passes of each stage. A compile that stops before LLVM stops after one of these.
    stage_closings: tuple[tuple[str, ...], ...] = ()
    # If a log has this pass, its other passes are not understood and are not read.
    only_checked_pass: str | None = None
    # The module attribute that names the chip, and how its value starts for this target.
    attribute: str = "ttg.target"
    prefix: str | None = None
    dialects: tuple[str, ...] = ()
    # The suffixes of the files that a kernel has in Triton's cache, other than its MLIR.
    cache_products: tuple[str, ...] = ()
    # The Python exceptions by which a compile fails outside any pass.
    errors_outside_passes: tuple[str, ...] = ()
    # The masked lanes of an asynchronous copy through pointers get zero, whatever `other` says.
    # Otherwise they get `other`, and without it they are not written.
    copies_pad_with_zero: bool = False
    # A function, so that the engine is imported only when a module has descriptors.
    copy_engine: Callable[[], CopyEngine] | None = None
    # Gives the function that decodes the target's own instructions, which it imports when called.
    instructions: Callable[[], Callable[[Spelling], Instruction | None]] | None = None
    # Whether the lanes of a warp run in step, so that they need no barrier between themselves.
    has_lockstep_lanes: bool = False
    # Whether its membar analysis puts no barrier between a copy and a read with a wait's token.
    trusts_read_tokens: bool = False
    # How the names of the chips start on which a wait's tokens count, and not its number.
    chips_that_obey_tokens: tuple[str, ...] = ()
    # The chips that `run --target` can stand in for, by their names without the `prefix`.
    gpus: Mapping[str, Gpu] = {}
    # What `torch.version` says in a build of PyTorch for these chips.
    torch_versions: Mapping[str, str | None] = {}
    # The type of device that such a build gives them. ROCm's borrows NVIDIA's.
    torch_device: str = "cuda"
    # The class in `triton._C.libtriton` through which tests call the vendor's matrix library.
    blas_handle: str = ""
    # The chips whose banks are not the default, by how their names start.
    banks: tuple[tuple[str, Banks], ...] = ()

    def chip_of(self, module: Module) -> str:
        """The text of this target's `attribute` on the module, such as `cuda:90`, or nothing."""
        chip = module.attributes.get(self.attribute)
        return chip if isinstance(chip, str) else ""


TARGETS: list[Target] = []


def register(target: Target) -> Target:
    TARGETS.append(target)
    roles_of.cache_clear()
    return target


@lru_cache(maxsize=1024)
def roles_of(pass_name: str) -> Role:
    """All that any target says of the pass, since a dump's header does not name its target."""
    roles = Role(0)
    for target in TARGETS:
        for pattern, role in target.passes.items():
            if _matches(pass_name, pattern):
                roles |= role
    return roles


def target_of(module: Module) -> Target | None:
    """The target whose chip the module names, if it names one."""
    return next((t for t in TARGETS if t.prefix and t.chip_of(module).startswith(t.prefix)), None)


def waits_obey_tokens(module: Module) -> bool:
    """Whether each wait in the module that has tokens waits for those, whatever its number."""
    return any(t.chip_of(module).startswith(t.chips_that_obey_tokens) for t in TARGETS)


def banks_of(module: Module) -> Banks:
    listed = (b for t in TARGETS for start, b in t.banks if t.chip_of(module).startswith(start))
    return next(listed, Banks())


def stage_openings() -> list[tuple[str, ...]]:
    return [opening for target in TARGETS for opening in target.stage_openings]


def stage_closings() -> list[tuple[str, ...]]:
    return [closing for target in TARGETS for closing in target.stage_closings]


def _matches(name: str, pattern: str) -> bool:
    start, star, end = pattern.partition("*")
    return name.startswith(start) and name.endswith(end) if star else name == pattern
