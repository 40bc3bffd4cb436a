"""Gives one value of a module in generic form another type, at its definition and at all uses."""

import re

OP = re.compile(r'\s*(?:(%\w+)(?::\d+)? = )?"[\w.]+"\(([^)]*)\)')
SIGNATURE = re.compile(r"(.* : \()(.*)(\) -> )(\(.*\)|[^(].*)")
ARGUMENT = re.compile(r"(%\w+): (.*)")


def items(text):
    """The parts of a list, which may hold commas within brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "<[{") - (character in ">]}")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def rewritten(text, retype):
    """`retype(name, type)` gives the type to write for each definition and each use of a value."""
    lines, heads = [], []
    for line in text.splitlines():
        if head := OP.match(line):
            heads.append(head)
        if label := re.fullmatch(r"(\s*\^\w+\()(.*)(\):.*)", line):
            arguments = [ARGUMENT.fullmatch(item).groups() for item in items(label[2])]
            typed = ", ".join(f"{name}: {retype(name, type_)}" for name, type_ in arguments)
            line = label[1] + typed + label[3]
        elif not line.endswith("({") and heads and (signature := SIGNATURE.fullmatch(line)):
            name, operands = heads.pop().groups()
            inputs = map(retype, items(operands), items(signature[2]))
            results = items(signature[4].removeprefix("(").removesuffix(")"))
            names = [name] if len(results) == 1 else [f"{name}#{n}" for n in range(len(results))]
            outputs = ", ".join(map(retype, names, results))
            line = f"{signature[1]}{', '.join(inputs)}) -> ({outputs})"
        lines.append(line)
    return "\n".join(lines) + "\n"


def mutant(rng, text):
    """The new type is another of the module, mostly one that differs only in its encoding."""
    types = {}
    rewritten(text, types.setdefault)
    shaped = {
        name: type_ for name, type_ in types.items() if type_.startswith(("tensor", "!ttg.m"))
    }
    name, old = rng.choice(sorted(shaped.items()))
    kind, _, encoding = old.partition(", ")
    rank = kind.count("x")
    others = sorted(t for t in set(shaped.values()) - {old} if t[0] == old[0] and ", " in t)
    alike = [
        f"{kind}, {t.partition(', ')[2]}" for t in others if t.partition(", ")[0].count("x") == rank
    ]
    resized = [re.sub(r"\d+", lambda size: str(2 * int(size[0])), old, count=1)]
    new = rng.choice([t for t in alike if t != old and encoding and rng.random() < 0.9] or resized)
    return rewritten(text, lambda value, type_: new if (value, type_) == (name, old) else type_)
