# ruff: noqa: F821
"""A small lit suite. It needs `triton-opt` and `filecheck` on PATH."""

import os
import shutil

import lit.formats

config.name = "passes"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest()
config.test_exec_root = os.path.abspath("lit-output")
# As Triton's own suite does, name the tool by its full path.
config.substitutions.append(
    ("triton-opt", lit_config.params.get("tool") or shutil.which("triton-opt"))
)
