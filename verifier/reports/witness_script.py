"""Scripts that compile a faulty kernel, and launch its witness on a GPU."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from verifier.tools.hunt.kernels import NAME, Kernel
from verifier.tools.reduce import gpu_launch

_COPIED_FROM = "# What follows this line is copied.\n"
_IMPORTS = """\
import json
import math
import re
import sys
from importlib import import_module
from typing import Any

"""
_FROM_IR = '''\
"""Compiles what the pass made, launches the witness, and prints what it expected and got."""

{imports}import pathlib
import tempfile

import triton

IR = """\\
{text}"""

{launcher}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "kernel{suffix}")
        path.write_text(IR)
        sys.exit(launch(triton.compile(str(path)), WITNESS))
'''
_COMPILES = """\
{source}

TARGET, LANES, OPTIONS = {target!r}, {lanes}, {options}
SIGNATURE = {signature}
HINTS = {hints}


def compile_kernel():
    \"\"\"Specialised as it was when the fault was found. This needs no GPU.\"\"\"
    from triton.backends.compiler import GPUTarget
    from {module} import {source_class}

    vendor, chip = TARGET.split(":")
    target = GPUTarget(vendor, int(chip) if chip.isdecimal() else chip, LANES)
    return triton.compile({source_class}({name}, SIGNATURE, {{}}, HINTS), target, OPTIONS)


"""
_LAUNCHES = """\
if __name__ == "__main__":
    compiled = compile_kernel()
    if sys.argv[1:] != ["--compile-only"]:
        sys.exit(launch(compiled, WITNESS))
"""


def script_for_ir(text: str, suffix: str, witness: Mapping[str, Any]) -> str:
    quoted = text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    return _FROM_IR.format(
        imports=_IMPORTS[:-1], text=quoted, suffix=suffix, launcher=_launcher(witness)
    )


def script_for_kernel(kernel: Kernel, witness: Mapping[str, Any] | None = None) -> str:
    """Without a witness it only compiles, which is all that a crash needs."""
    module, source_class = (
        ("triton.experimental.gluon._runtime", "GluonASTSource")
        if kernel.is_gluon
        else ("triton.compiler", "ASTSource")
    )
    compiles = _COMPILES.format(
        source=kernel.source,
        target=kernel.target,
        lanes=kernel.lanes,
        options=dict(kernel.options),
        signature={each.name: each.type for each in kernel.parameters},
        hints={(n,): list(each.hints) for n, each in enumerate(kernel.parameters) if each.hints},
        module=module,
        source_class=source_class,
        name=NAME,
    )
    if witness is None:
        return f'{compiles}if __name__ == "__main__":\n    compile_kernel()\n'
    # The imports come late, so that the kernel has the lines that its log gives it.
    return f"{compiles}{_IMPORTS}{_launcher(witness)}\n\n{_LAUNCHES}"


def _launcher(witness: Mapping[str, Any]) -> str:
    code = Path(gpu_launch.__file__).read_text(encoding="utf-8").partition(_COPIED_FROM)[2]
    data = json.dumps(witness).replace("'", "\\u0027")
    wrapped = textwrap.fill(data, 100, break_long_words=False, break_on_hyphens=False)
    return f"{code}\n\nWITNESS = json.loads(\n    r'''{wrapped}''',\n    strict=False,\n)\n"
