"""Any bytes split into sections that keep their lines: `python fuzz/splitter.py NEW SEEDS...`"""

import sys

import atheris

with atheris.instrument_imports(include=["verifier"]):
    from verifier.grammar.logs.compiles import compiles
    from verifier.grammar.logs.inputs import decode
    from verifier.grammar.logs.snapshots import steps


def split(data: bytes) -> None:
    size = 1 + len(data) % 300
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    found = list(compiles("fuzz", decode(chunks)))
    if any(compile_.fault for compile_ in found) or b"\x1b" in data:
        return
    lines = "".join(decode([data])).split("\n")
    for compile_ in found:
        list(steps(compile_.sections))
        for section in compile_.sections:
            section.failure()
            for source in (section.source, *(stray.source for stray in section.strays())):
                for number, line in enumerate(source.lines, source.first_line - 1):
                    assert not line or line in lines[number]


if __name__ == "__main__":
    atheris.Setup(sys.argv, split)
    atheris.Fuzz()
