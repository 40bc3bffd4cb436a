"""Runs one pass of an installed Triton, whose wheel has no `triton-opt`.

    python run_pass.py FILE --PASS[="OPTION=VALUE ..."]

It prints the module that the pass leaves, and exits with 1 if the pass or the verifier fails.
"""

from __future__ import annotations

import itertools
import re
import signal
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any


def submodules(module: Any) -> Iterator[Any]:
    yield module
    for inner in vars(module).values():
        if isinstance(inner, type(module)) and inner.__name__.startswith(module.__name__ + "."):
            yield from submodules(inner)


def argument_lists(function: Any, words: list[str]) -> Iterator[tuple[Any, ...]]:
    """The bindings take options by position, so every order of the known values is offered."""
    choices: dict[str, list[Any]] = {
        "bool": [True, False],
        "int": [int(word) for word in words if re.fullmatch(r"-?\d{1,9}", word)] + [1],
        "str": [*words, ""],
    }
    signature = (function.__doc__ or "").partition("\n")[0]
    types = [name.lower() for name in re.findall(r": (?:typing\.Supports)?([\w.]+)", signature)]
    if types and types[0].endswith("pass_manager"):
        yield from itertools.product(*(dict.fromkeys(choices.get(name, ())) for name in types[1:]))


def pass_manager(library: Any, context: Any, name: str, options: list[str], target: str) -> Any:
    """The one that runs the pass `name`, with as many of `options` as can be had."""
    words = [option.partition("=")[2] for option in options] + target.split(":")[::-1]
    best, most = None, -1
    for module in submodules(library):
        adders = [value for key, value in vars(module).items() if key.startswith("add_")]
        for add in adders:
            for arguments in argument_lists(add, words):
                manager = library.ir.pass_manager(context)
                add(manager, *arguments)
                parts = re.split(r"[\s(){},]+", manager.get_pipeline_str().strip(")} "))
                if [part for part in parts if "=" not in part][-1] != name:
                    break
                if (agreed := len(set(parts) & set(options))) > most:
                    best, most = manager, agreed
    return best


def main(file: str, flag: str) -> int:
    library = import_module("triton._C.libtriton")
    context = library.ir.context()
    for module in submodules(library):
        if hasattr(module, "load_dialects"):
            module.load_dialects(context)
    name, _, options = flag.lstrip("-").partition("=")
    target = re.search(r'ttg\.target = "(.*?)"', Path(file).read_text(encoding="utf-8"))
    manager = pass_manager(library, context, name, options.split(), target[1] if target else "")
    if manager is None:
        print(f"this Triton has no pass named {name}", file=sys.stderr)
        return 2
    ir = library.ir.parse_mlir_module(file, context)
    # MLIR would catch these, and report a pass that failed without saying why.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGSEGV, signal.SIGFPE])
    try:
        manager.run(ir, *["reduce"] * (manager.run.__doc__.count(": str") > 0))
    finally:
        print(ir.str_nodebug())
    return 0


if __name__ == "__main__":
    if sys.argv[1:] == ["--version"]:
        sys.exit(print(f"Triton {import_module('triton').__version__}"))
    sys.exit(main(*sys.argv[1:]))
