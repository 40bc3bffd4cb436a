"""The kernels that compile_logs.py knows, each with what a launch would tell the compiler."""

from typing import NamedTuple


class Launch(NamedTuple):
    function: object
    types: list[str]
    constants: dict[str, object]
    options: dict[str, object]
    targets: str
    releases: str


LAUNCHES: dict[str, Launch] = {}


def launch(types, *, variant="", targets=".", releases=".", constants=None, **options):
    """Register the kernel below. Stack several, each with a `variant`, to launch it in more ways.

    `types` has a word for each run-time argument; `~` marks one that is not a multiple of 16.
    `targets` and `releases` are regular expressions for where the kernel can be compiled.
    `constants` overrides the defaults of its constexpr arguments, and `options` go to the compiler.
    """

    def register(function):
        name = f"{function.__name__}_{variant}" if variant else function.__name__
        LAUNCHES[name] = Launch(
            function, types.split(), constants or {}, options, targets, releases
        )
        return function

    return register
