"""Compile 24 kernels of this folder down to cubins for cuda:90, with no GPU and no dump.

Time it alone and under `layoutcheck run --no-cache`, to see what `run` adds.
"""

import importlib
import os
import re

import triton
from compile_logs import TOPICS, jobs, source_of
from triton.backends.compiler import GPUTarget

MISCOMPILED = "accumulate|flatten|cta|row_fold"

if __name__ == "__main__":
    os.environ["TRITON_ALWAYS_COMPILE"] = "1"
    for topic in TOPICS:
        importlib.import_module(topic)
    found = jobs("", ["cuda:90"], None)
    launches = [launch for name, launch, _ in found if not re.search(MISCOMPILED, name)]
    for launch in launches[::2][:24]:
        target = GPUTarget("cuda", 90, 32)
        triton.compile(source_of(launch, "cuda"), target=target, options=launch.options)
