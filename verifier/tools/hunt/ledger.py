"""What a hunt has found, and the folder in which it replaces only what it wrote itself."""

from __future__ import annotations

import gzip
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

from verifier.core.files import write_whole
from verifier.driver.problems.invocation import SettingsError
from verifier.tools.hunt.steering import Steering
from verifier.tools.hunt.trials import Cause, Kind

LEDGER = "hunt.json"
_SCHEMA = "layoutcheck hunt 1"
_ANOTHER_FOLDER = "give --output another folder"


@dataclass
class Group:
    """The kernels that went wrong for one cause. `size` is that of the kernel in `folder`."""

    cause: Cause
    folder: str
    kernels: int = 0
    targets: list[str] = field(default_factory=list)
    size: int = 0
    is_shrunk: bool = False


@dataclass
class Ledger:
    """The state of a hunt over all its runs. `seconds` are of CPU time.

    `streams` has the progress of each seed and set of targets, `outcomes` counts the kernels by
    verdict, and `digests` tells the files that the hunt wrote, and nobody has changed since.
    """

    triton: str
    seed: int = 0
    seconds: float = 0.0
    outcomes: dict[str, int] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)
    streams: dict[str, Steering] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)

    @property
    def findings(self) -> list[Group]:
        return [group for group in self.groups.values() if group.cause.kind.is_finding]


class HuntFolder:
    def __init__(self, path: str, triton: str) -> None:
        self.path = Path(path)
        self.ledger = self._read() or Ledger(triton)
        if self.ledger.triton != triton:
            message = f"{path} holds a hunt on Triton {self.ledger.triton}, not {triton}"
            raise SettingsError(message, help=_ANOTHER_FOLDER)

    def save(self) -> None:
        write_whole(self.path / LEDGER, json.dumps({"schema": _SCHEMA, **asdict(self.ledger)}))

    def group(self, cause: Cause) -> Group:
        """That of this cause. A new one gets the name of a folder that does not exist."""
        if cause.key not in self.ledger.groups:
            words = cause.known_bug or f"{cause.kind}-{cause.pass_name or cause.rule}"
            stem = re.sub(r"\W+", "-", words)
            if not cause.kind.is_finding and not _is_in_the_way(self.path / cause.kind):
                stem = f"{cause.kind}/{stem.partition('-')[2]}"
            taken = {group.folder for group in self.ledger.groups.values()}
            names = (f"{stem}-{n}" if n > 1 else stem for n in count(1))
            free = next(n for n in names if n not in taken and not os.path.lexists(self.path / n))
            self.ledger.groups[cause.key] = Group(cause, free)
        return self.ledger.groups[cause.key]

    def write(self, group: Group, files: Mapping[str, str]) -> None:
        """A file that the user has made or changed is left as it is."""
        for name, text in files.items():
            path, key = self.path / group.folder / name, f"{group.folder}/{name}"
            if os.path.lexists(path) and self.ledger.digests.get(key) != _digest(path):
                continue
            if any(map(_is_in_the_way, path.parents)):
                continue
            if name.endswith(".gz"):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(gzip.compress(text.encode(), 1, mtime=0))
            else:
                write_whole(path, text)
            self.ledger.digests[key] = _digest(path)

    def _read(self) -> Ledger | None:
        path = self.path / LEDGER
        if not os.path.lexists(path):
            return None
        try:
            fields = json.loads(path.read_text(encoding="utf-8"))
            if fields.pop("schema") != _SCHEMA:
                raise ValueError
            ledger = Ledger(**fields)
            ledger.streams = {key: Steering(**each) for key, each in fields["streams"].items()}
            ledger.groups = {key: _group(**each) for key, each in fields["groups"].items()}
        except (ValueError, LookupError, TypeError, AttributeError):
            raise SettingsError(
                f"{path} is not the record of a hunt", help=_ANOTHER_FOLDER
            ) from None
        return ledger


def _group(cause: list[str], folder: str, **fields: object) -> Group:
    if not re.fullmatch(r"(\w+/)?[\w-]+", folder):
        raise ValueError
    return Group(Cause(Kind(cause[0]), *cause[1:]), folder, **fields)  # type: ignore[arg-type]


def _is_in_the_way(folder: str | Path) -> bool:
    """Whether something that is no folder has this name."""
    return os.path.lexists(folder) and not os.path.isdir(folder)


def _digest(path: Path) -> str:
    is_plain = path.is_file() and not path.is_symlink()
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16] if is_plain else ""


@contextmanager
def opened(path: str, triton: str) -> Iterator[HuntFolder]:
    """The folder, which no other hunt can use meanwhile. Its ledger is saved at the end."""
    import fcntl

    if _is_in_the_way(path):
        raise SettingsError(f"{path} is not a folder")
    os.makedirs(path, exist_ok=True)
    lock = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SettingsError(f"another hunt is using {path}", help=_ANOTHER_FOLDER) from None
        folder = HuntFolder(path, triton)
        try:
            yield folder
        finally:
            folder.save()
    finally:
        os.close(lock)
