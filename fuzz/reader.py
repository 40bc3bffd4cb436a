"""Any text is read as modules or refused with a line: `python fuzz/reader.py NEW SEEDS...`"""

import sys

import atheris

with atheris.instrument_imports(include=["verifier"]):
    from verifier.core.errors import InputError
    from verifier.grammar import parse_modules, reflow  # noqa: F401 (it is imported late)


def read(data: bytes) -> None:
    text = data.decode(errors="replace")
    lines = text.count("\n") + 1
    try:
        places = [op.line + 1 for module in parse_modules(text) for op in module.ops]
    except InputError as fault:
        places = [fault.line]
    assert all(1 <= place <= lines for place in places)


if __name__ == "__main__":
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()
