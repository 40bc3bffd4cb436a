"""Random well-typed programs over the catalogue of the rematerialisation theorem."""

from collections import defaultdict
from functools import cache

from verifier.tools.theorems.remat.catalogue import TEMPLATES, encodings_for, typings
from verifier.tools.theorems.remat.programs import LOOP_ARGUMENT, Line, Program

RARE = ("side effect", "if", LOOP_ARGUMENT, "histogram", "reordering reshape")


@cache
def ops_on(tensor, encoding):
    """Each op that takes such a value, with an encoding that it can give."""
    return [
        (template, own)
        for template in TEMPLATES
        for source, own in typings(template)
        if template.inputs[:1] == (tensor,) and source == encoding
    ]


def random_program(rng, without=()):
    """A random walk from one leaf. Where it meets a type again, it often merges the two values."""
    leaf = rng.choice([t for t in TEMPLATES if not t.inputs and t.kind not in without])
    lines, having = {}, defaultdict(list)

    def add(template, own, *inputs):
        lines[name := f"%v{len(lines)}"] = Line(template, own, inputs)
        having[template.result, own].append(name)

    add(leaf, rng.choice(encodings_for(leaf.result)))
    size, has_loop = rng.randint(2, 10), False
    while len(lines) < size:
        name, last = list(lines.items())[-1]
        template, own = rng.choice(ops_on(last.template.result, last.encoding))
        seconds = [having[tensor, last.encoding] for tensor in template.inputs[1:]]
        is_carried = template.kind == LOOP_ARGUMENT
        is_unwanted = template.kind in without or (template.kind in RARE and rng.random() < 0.85)
        is_idle = template.kind == "elementwise" and seconds == [[name]] and rng.random() < 0.8
        if all(seconds) and not (is_unwanted or is_idle or (is_carried and has_loop)):
            add(template, own, name, *(rng.choice(names[:2]) for names in seconds))
            has_loop |= is_carried
    for name, line in lines.items():
        if line.template.kind == LOOP_ARGUMENT:
            yielded = rng.choice(having[line.template.result, line.encoding])
            lines[name] = line._replace(inputs=(line.inputs[0], yielded))
    root, last = list(lines.items())[-1]
    targets = [each for each in encodings_for(last.template.result) if each != last.encoding]
    return Program(lines, root, rng.choice(targets))
