"""From the paths that a user gives to the files that are checked, and a count of the rest."""

from __future__ import annotations

import json
import os
import stat
from collections import Counter, deque
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from verifier.grammar.logs.contents import NO_IR, SUFFIXES, reason_to_skip
from verifier.grammar.logs.metadata import STAGES, Metadata, metadata_of
from verifier.grammar.logs.stored import STANDARD_INPUT, plain_name
from verifier.targets import TARGETS

_NOT_REGULAR = "pipes, sockets, devices and broken links"
_VERSION_CONTROL = (".git", ".hg", ".svn", ".jj")
_LONGEST_SUFFIX = 8


class Input(NamedTuple):
    """A file to check, with the `earlier` stages and the `.llir` of its kernel, if any."""

    path: str
    earlier: tuple[str, ...] = ()
    llir: str | None = None

    @property
    def paths(self) -> tuple[str, ...]:
        return (*self.earlier, self.path)


def find_inputs(paths: Iterable[str], skipped: Counter[str]) -> list[Input]:
    """Each file once, however many paths lead to it. What is passed over is counted in `skipped`.

    A folder that has no IR, or that cannot be listed, stays, to be reported.
    """
    named = list(dict.fromkeys(paths))
    products = _products_among(named)
    files: list[str] = []
    lowered: list[str] = []
    left: dict[Hashable, str] = {}
    for path in named:
        is_folder = path != STANDARD_INPUT and os.path.isdir(path)
        if not is_folder and path not in products:
            files.append(path)
            continue
        count = len(files)
        for file in sorted(_below(path)) if is_folder else [path]:
            if reason := _reason_to_skip(file):
                left[_identity(file)] = reason
                lowered += [file] * plain_name(file).endswith(".llir")
            else:
                files.append(file)
        if is_folder and len(files) == count:
            files.append(path)
    inputs = _without_repeats(_with_their_stages(files, lowered))
    if left:
        for file in files:
            left.pop(_identity(file), None)
    skipped.update(left.values())
    return inputs


def stage_of(path: str) -> str:
    """The stage that a file holds, by its suffix, such as `ttir`."""
    return _kernel_and_stage(path)[1].removeprefix(".")


def metadata_beside(path: str) -> Metadata:
    """What the `.json` beside this file of a kernel says, if Triton wrote one."""
    file = _kernel_and_stage(path)[0] + ".json"
    if not os.path.isfile(file):
        return Metadata()
    try:
        with open(file, "rb") as stream:
            return metadata_of(json.load(stream))
    except (OSError, ValueError, RecursionError):
        return Metadata()


def _below(root: str) -> Iterator[str]:
    """The paths of the files below `root`, and of folders that are skipped or cannot be listed.

    Links are followed last, so that a folder is reached by its own name if it has one here.
    """
    waiting, seen = deque([root]), set()
    while waiting:
        folder = waiting.popleft()
        if (identity := _identity(folder)) in seen:
            continue
        seen.add(identity)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            yield folder
            continue
        for entry in entries:
            if entry.name in _VERSION_CONTROL or not os.path.isdir(entry.path):
                yield entry.path
            elif not entry.is_symlink():
                waiting.appendleft(entry.path)
            elif not _is_above(entry.path, root):
                waiting.append(entry.path)


def _is_above(link: str, folder: str) -> bool:
    """Whether the link leads to `folder` or above it, and so would make a cycle."""
    target = os.path.realpath(link)
    return os.path.commonpath([target, os.path.realpath(folder)]) == target


def _reason_to_skip(path: str) -> str | None:
    if os.path.basename(path) in _VERSION_CONTROL:
        return "folders of version control"
    is_named_as_ir = plain_name(path).endswith(SUFFIXES)
    try:
        status = os.stat(path)
    except OSError as fault:
        return None if is_named_as_ir or isinstance(fault, PermissionError) else _NOT_REGULAR
    if stat.S_ISDIR(status.st_mode):
        return None
    if not stat.S_ISREG(status.st_mode):
        return _NOT_REGULAR
    suffix = os.path.splitext(plain_name(path))[1]
    # Files of the kernel, as under /proc, have no size and may block when read.
    reason = reason_to_skip(path) if status.st_size or is_named_as_ir else NO_IR
    is_shown = suffix[1:].isalpha() and len(suffix) <= _LONGEST_SUFFIX
    return reason and f"{reason}: {suffix if is_shown else 'other'}"


def _identity(path: str) -> Hashable:
    try:
        status = os.stat(path) if path != STANDARD_INPUT else None
    except (OSError, ValueError):
        return path
    return (status.st_dev, status.st_ino) if status and status.st_ino else path


def _kernel_and_stage(path: str) -> tuple[str, str]:
    """The path without its suffix, which a kernel's files and its `__grp__` share; the suffix."""
    folder, name = os.path.split(os.path.abspath(plain_name(path)))
    stem, suffix = os.path.splitext(name.removeprefix("__grp__"))
    return os.path.join(folder, stem), suffix


def _products_among(named: list[str]) -> set[str]:
    """The paths that a glob like `cache/*/*` adds to the IR: binaries, metadata and launchers."""
    suffixes = {suffix for target in TARGETS for suffix in target.cache_products}
    stages = {path: _kernel_and_stage(path) for path in named}
    kernels = {kernel for kernel, suffix in stages.values() if suffix == ".ttgir"}
    folders = {os.path.dirname(kernel) for kernel in kernels}
    caches = {os.path.dirname(folder) for folder in folders}

    def is_product(kernel: str, suffix: str) -> bool:
        folder = os.path.dirname(kernel)
        is_beside = folder not in folders and os.path.dirname(folder) in caches
        return kernel in kernels or (is_beside and suffix in (".so", ".json"))

    return {
        path
        for path, (kernel, suffix) in stages.items()
        if suffix in suffixes and is_product(kernel, suffix) and os.path.isfile(path)
    }


def _with_their_stages(files: list[str], lowered: list[str]) -> list[Input]:
    stages = {path: _kernel_and_stage(path) for path in files if os.path.isfile(path)}
    by_stage = {stage: path for path, stage in stages.items()}
    llirs = {_kernel_and_stage(path)[0]: path for path in lowered}

    def joined(path: str) -> Input:
        kernel, suffix = stages.get(path, ("", ""))
        if suffix not in STAGES:
            return Input(path)
        earlier = (by_stage.get((kernel, stage)) for stage in STAGES[: STAGES.index(suffix)])
        llir = llirs.get(kernel) if suffix == ".ttgir" else None
        return Input(path, tuple(filter(None, earlier)), llir)

    return [joined(path) for path in files]


def _without_repeats(inputs: list[Input]) -> list[Input]:
    """Each file once: by its own name rather than a link, and with as many stages as it has."""
    chosen: dict[tuple[Hashable, ...], Input] = {}
    for each in sorted(inputs, key=lambda each: os.path.islink(each.path)):
        chosen.setdefault(tuple(map(_identity, each.paths)), each)
    in_longer = {files[:n] for files in chosen for n in range(1, len(files))}
    in_longer |= {(file,) for files in chosen if len(files) > 1 for file in files}
    kept = {each for files, each in chosen.items() if files not in in_longer}
    return [each for each in dict.fromkeys(inputs) if each in kept]
