"""Pairs the kernels of two cache folders, dump folders or traces.

Triton's hashes change with its release, and it stores no constexprs. So among the kernels of one
name, target, options and signature, keys are tried from the surest to the weakest.
"""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

from verifier.core.configs import Config
from verifier.core.errors import InputError
from verifier.core.findings import Report
from verifier.driver.baseline.fingerprints import SnapshotDigests
from verifier.driver.check import only_module
from verifier.driver.problems.inputs import unreadable
from verifier.driver.stages import module_of_stage
from verifier.grammar.logs.compiles import Compile
from verifier.grammar.logs.folders import Input, find_inputs, metadata_beside, stage_of
from verifier.grammar.logs.inputs import read_blocks, read_compiles
from verifier.grammar.logs.metadata import Metadata
from verifier.ir.module import Module
from verifier.ir.types import TensorType
from verifier.ops.functions import argument_attributes
from verifier.ops.meanings.on_tensors import Constant
from verifier.targets import target_of

_LAST = "last"


class StoredKernel:
    """The stages of one compile. Only their keys are kept: a cache may hold thousands.

    `place` is the path of its last stage within the folder, or None in a trace.
    """

    def __init__(
        self, stored: Input | list[Compile], metadata: Metadata, place: str | None = None
    ) -> None:
        self._stored, self.config, self.place = stored, metadata.config, place
        last = self.last_module()
        self.file, self.stage = last.source.file, stage_of(last.source.file)
        self.name = next(iter(last.functions), "")
        target = target_of(last)
        self.chip = target.chip_of(last) if target else ""
        self.warps = last.attributes.get("ttg.num-warps"), last.attributes.get("ttg.num-ctas")

    def last_module(self) -> Module:
        if isinstance(self._stored, Input):
            return only_module(read_compiles(self._stored.path, read_blocks(self._stored.path)))
        return only_module(self._stored[-1:])

    def earlier_modules(self) -> dict[str, Module]:
        """The modules of the earlier stages that can be read, by stage and in order."""
        if isinstance(self._stored, Input):
            parts = [next(read_compiles(p, read_blocks(p)), None) for p in self._stored.earlier]
        else:
            parts = [*self._stored[:-1]]
        modules = (module_of_stage(part) for part in parts if part)
        return {stage_of(module.source.file): module for module in modules if module}

    @cached_property
    def keys(self) -> _Keys:
        earlier, last = self.earlier_modules(), self.last_module()
        # The front end's own output is full of checks and calls that differ between releases.
        optimised = earlier.get("ttir", last)
        types = {t for form in optimised.forms for t in form.result_types}
        constants = (f.meaning for f in optimised.forms if isinstance(f.meaning, Constant))
        return _Keys(
            {stage: _digest(module) for stage, module in (earlier | {_LAST: last}).items()},
            _signature(optimised),
            frozenset(max(t.shape, default=1) for t in types if isinstance(t, TensorType)),
            frozenset(map(str, constants)),
        )

    def __str__(self) -> str:
        described = self.config or Config(self.name, self.chip)
        return f"{self.name} ({described})" if str(described) else self.name


class _Keys(NamedTuple):
    digests: dict[str, Hashable]
    signature: Hashable
    sizes: frozenset[int]
    constants: frozenset[str]


class Pair(NamedTuple):
    """A pair that `is_sure` was compiled from one program with the same constexprs."""

    before: StoredKernel
    after: StoredKernel
    is_sure: bool


def stored_kernels(path: str, report: Report) -> list[StoredKernel]:
    """The kernels below a folder, or in a trace. What cannot be read goes into `report`."""
    kernels = []
    for found in find_inputs([path], report.skipped):
        report.files.append(found.path)
        try:
            for stored, metadata in _stored_in(found, report):
                place = os.path.relpath(found.path, path) if stored is found else None
                try:
                    kernels.append(StoredKernel(stored, metadata, place))
                except InputError as fault:
                    file = found.path if isinstance(stored, Input) else stored[-1].file
                    report.add(unreadable(file, fault))
        except InputError as fault:
            report.add(unreadable(found.path, fault))
    return kernels


def _stored_in(found: Input, report: Report) -> Iterator[tuple[Input | list[Compile], Metadata]]:
    for part in read_compiles(found.path, read_blocks(found.path)):
        if part.stages:
            yield part.stages, part.metadata
        elif part.fault:
            report.add(unreadable(found.path, part.fault))
        elif part.in_log or part.sections[0].kind != "plain":
            report.skipped["logs in a folder that is one side of a pair"] += 1
            return
        else:
            yield found, metadata_beside(found.path)
            return


def _digest(module: Module) -> Hashable:
    """Equal for modules that compute alike, whatever their names, locations and encodings."""
    digests = SnapshotDigests()
    digests.add(module)
    return hashlib.sha256("".join(sorted(digests.effects)).encode()).digest()


def _signature(module: Module) -> Hashable:
    """The types of the kernel's arguments, and what the launch promised of their alignment."""
    kernel = next(iter(module.functions.values()), None)
    if kernel is None or not kernel.regions[0]:
        return ()
    return tuple(
        (str(argument.type.erased), argument_attributes(kernel, n).get("tt.divisibility"))
        for n, argument in enumerate(kernel.regions[0][0].arguments)
    )


_Key = Callable[[StoredKernel], Hashable]  # None matches nothing


def partners(
    befores: list[StoredKernel], afters: list[StoredKernel]
) -> tuple[list[Pair], list[StoredKernel], list[StoredKernel]]:
    """The pairs in the order of `afters`, and the kernels of each side that have no partner."""
    # A dump has no metadata, so the options count only if all kernels have them.
    has_options = all(kernel.config for kernel in (*befores, *afters))

    def build(kernel: StoredKernel) -> Hashable:
        options = kernel.config.options if has_options and kernel.config else ()
        # Warp specialisation adds its warps to the metadata's, and not to the module's.
        others = tuple(option for option in options if option[0] != "num_warps")
        return kernel.name, kernel.stage, kernel.chip, kernel.warps, others

    def same_code(stage: str) -> _Key:
        return lambda k: (code := k.keys.digests.get(stage)) and (build(k), k.keys.signature, code)

    steps: list[tuple[_Key, bool]] = [
        # A dump's folder is named by a hash of the source and the constexprs.
        (lambda k: k.place and (k.place, k.chip), True),
        *((same_code(stage), True) for stage in ("source", "ttir", _LAST)),
        (lambda k: (build(k), k.keys.signature, k.keys.sizes, k.keys.constants), False),
        (lambda k: (build(k), k.keys.signature, k.keys.sizes), False),
    ]
    pairs: dict[StoredKernel, Pair] = {}
    old, new = befores, afters
    for key, is_sure in steps:
        others = _by_key(old, key)
        for value, kernels in _by_key(new, key).items():
            # A weak key pairs only where there is no choice.
            if is_sure or len(kernels) == len(others[value]) == 1:
                for before, after in zip(others[value], kernels, strict=False):
                    pairs[after] = Pair(before, after, is_sure)
        taken = {pair.before for pair in pairs.values()}
        old, new = [k for k in old if k not in taken], [k for k in new if k not in pairs]
    return [pairs[after] for after in afters if after in pairs], old, new


def _by_key(kernels: list[StoredKernel], key: _Key) -> dict[Hashable, list[StoredKernel]]:
    found = defaultdict(list)
    for kernel in kernels:
        if value := key(kernel):
            found[value].append(kernel)
    return found
