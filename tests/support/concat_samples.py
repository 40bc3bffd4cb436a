"""Random concats, most of them near to one that may be merged, and the real pass to run on them."""

import subprocess
from itertools import pairwise

from verifier.tools.theorems.concat_rule import Buffer, Concat, Copy, Entry, Fill, Interval

RUN_OPT = """
import importlib.util, os, sys
folder = importlib.util.find_spec("triton").submodule_search_locations[0]
os.execv(f"{folder}/_C/triton-opt", ["triton-opt", *sys.argv[1:]])
"""


def triton_opt(ascend_python, modules, option):
    command = [ascend_python, "-c", RUN_OPT, "--split-input-file", option]
    text = "// -----\n".join(modules)
    run = subprocess.run(command, input=text, text=True, capture_output=True, timeout=120)
    assert run.returncode == 0, run.stderr
    return run.stdout.split("// -----\n")


def random_concat(generator):
    def rarely():
        return generator.random() < 0.07

    def any_span(extent):
        offset = generator.choice([0, generator.randrange(extent)])
        size = generator.choice([extent - offset, generator.randint(1, extent - offset)])
        return Interval(
            Entry(0, 1) if rarely() else Entry(offset),
            Entry(0, generator.randint(2, 3)) if generator.random() < 0.3 else Entry(size),
        )

    def box(start, end, others):
        spans = [*others[:axis], Interval(Entry(start), Entry(end - start)), *others[axis + 1 :]]
        return [any_span(e) if rarely() else s for s, e in zip(spans, shape, strict=True)]

    shape = [generator.randint(2, 3) for _ in range(generator.randint(1, 3))]
    axis = generator.randrange(len(shape))
    shape[axis] = generator.randint(4, 6)
    whole = [Interval(Entry(0), Entry(extent)) for extent in shape]
    loaded = [any_span(extent) for extent in shape]
    cuts = sorted(generator.sample(range(shape[axis] + 1), generator.randint(3, 5)))
    pieces = list(pairwise(cuts))
    split = generator.randint(1, len(pieces) - 1)
    parts = dict(
        zip(generator.sample(["source", "dest"], 2), (pieces[:split], pieces[split:]), strict=True)
    )

    order = []
    for name in generator.sample(["source", "dest"], 2) if rarely() else ["source", "dest"]:
        order += [(name, step) for step in ("fill", *parts[name], "to_tensor")]
    while generator.random() < 0.3:
        order.insert(generator.randrange(len(order)), order.pop(generator.randrange(len(order))))
    for name in generator.sample(["source", "dest"], 2):
        first_use = next(place for place, step in enumerate(order) if step[0] == name)
        order.insert(0 if rarely() else first_use, (name, "alloc"))
    padding = generator.choice([Entry(7), Entry(0, 1)])

    def buffer(name):
        own_padding = generator.choice([Entry(8), Entry(0, 2)]) if rarely() else padding
        fill = Fill(not rarely(), rarely(), own_padding, order.index((name, "fill")))
        copies = [Copy(box(*piece, loaded), order.index((name, piece))) for piece in parts[name]]
        return Buffer(order.index((name, "alloc")), fill, copies, order.index((name, "to_tensor")))

    inserted = box(parts["source"][0][0], parts["source"][-1][1], generator.choice([whole, loaded]))
    read = generator.choice([whole, box(cuts[0], cuts[-1], loaded)])
    return Concat(shape, buffer("source"), buffer("dest"), inserted, read)
