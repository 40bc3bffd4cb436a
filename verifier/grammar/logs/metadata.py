"""What Triton records of a compile: the `.json` in its cache, which tritonparse copies."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from verifier.core.configs import Config, Pairs

STAGES = (".source", ".ttir", ".ttgir")  # the suffixes of a kernel's MLIR, in order
_OPTIONS = ("num_warps", "num_stages", "num_ctas")
_HASH_DIGITS = 10


class Metadata(NamedTuple):
    """What Triton stored of a compile beside its IR.

    `override` is the file that `ir_override` put in place of a stage's output.
    """

    config: Config | None = None
    override: str | None = None


def metadata_of(fields: object, python: object = None) -> Metadata:
    """`python` is the kernel's source text. Fields of the wrong type count as absent."""
    if not isinstance(fields, dict):
        return Metadata()
    override = text if isinstance(text := fields.get("ir_override"), str) else None
    target, name = fields.get("target"), fields.get("name")
    if not isinstance(target, dict) or not isinstance(name, str):
        return Metadata(None, override)
    options = [(option, str(fields[option])) for option in _OPTIONS if option in fields]
    options = [pair for pair in options if pair != ("num_ctas", "1")]
    # Triton keeps no constexprs here, and the hash is then all that tells two compiles apart.
    entry = (("hash", str(fields.get("hash"))[:_HASH_DIGITS]),)
    constexprs = _constexprs(fields.get("src_constants"), python)
    config = Config(
        name,
        f"{target.get('backend')}:{target.get('arch')}",
        tuple(options),
        constexprs,
        entry,
        str(fields.get("triton_version", "")),
    )
    return Metadata(config, override)


def _constexprs(constants: object, python: object) -> Pairs:
    """tritonparse keeps the values by position, as in `{"(3,)": 128}`."""
    if not isinstance(constants, Mapping) or not isinstance(python, str):
        return ()
    try:
        function: Any = ast.parse(f"if 1:\n{python}" if python[:1].isspace() else python)
        signature = next(n.args for n in ast.walk(function) if isinstance(n, ast.FunctionDef))
    except (SyntaxError, ValueError, StopIteration, RecursionError, MemoryError):
        return ()
    values = {re.sub(r"[(),\[\] ]", "", str(place)): value for place, value in constants.items()}
    return tuple(
        (parameter.arg, str(values[str(position)]))
        for position, parameter in enumerate(signature.args)
        if str(position) in values
    )
