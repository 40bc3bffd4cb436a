"""Writes the runs of corpus/async/pipelined: `python pipeliner_runs.py FOLDER`."""

import sys

import pipelined_kernels as kernels

PIPELINERS = ["tritongpu-pipeline", "tritonamdgpu-pipeline"]
TARGETS = {target.arch: target for target in kernels.TARGETS}
RUNS = {
    kernels.strided: "gfx942",
    kernels.with_tail: 80,
    kernels.hinted: 80,
    kernels.scattered: "gfx950",
    kernels.in_groups: 80,
    kernels.diagonal: "gfx942",
    kernels.listed: "gfx942",
    kernels.stream_k: 100,
    kernels.jagged: 80,
    kernels.over_heads: "gfx942",
    kernels.recurrent: "gfx942",
}

if __name__ == "__main__":
    for kernel, arch in RUNS.items():
        kernels.record(kernel, TARGETS[arch], 3, PIPELINERS, sys.argv[1])
    kernels.record(kernels.persistent, TARGETS[100], 5, PIPELINERS, sys.argv[1])
