"""The kernels of `corpus/hunted`. `python hunted_kernels.py PYTHON NAME...` writes their logs anew.

The first line of a kernel's file has its target and options. The second has its workaround, as
text to replace. A parameter such as `x_fp32` is a pointer, and any other is an `i32`. Its
buffer is under 2 GiB, unless it is named as `big_fp32` is.
"""

import gzip
import re
import sys

from project import ROOT

from verifier.targets.kernel_features import features_of
from verifier.tools.capture.stand_ins import known_stand_ins
from verifier.tools.hunt.compiling import Triton, close_servers
from verifier.tools.hunt.kernels import Kernel, Parameter, Statement

HUNTED = ROOT / "corpus" / "hunted"
NAMES = sorted(path.stem for path in HUNTED.glob("*.py"))


def hunted_kernel(name, is_avoided=False):
    settings, avoid, text = (HUNTED / f"{name}.py").read_text().split("\n", 2)
    if is_avoided:
        old, new = avoid.removeprefix("# to avoid it: ").split(" -> ")
        settings, text = settings.replace(old, new), text.replace(old, new)
    target, *options = settings.removeprefix("# ").split()
    above, names, body = re.split(r"@\w+\.jit\ndef kernel\((.*)\):\n", text)
    hints = (("tt.divisibility", 16), ("tt.pointer_range", 32))
    has_range = features_of(target).has_pointer_range

    def parameter(name):
        stem, _, element = name.partition("_")
        own = hints[: 1 + (has_range and stem != "big")]
        return Parameter(name, f"*{element}", own) if element else Parameter(name, "i32")

    definitions = re.sub(r"(?m)^(from|import) .*", "", above).strip()
    return Kernel(
        target,
        known_stand_ins()[target].description["warp_size"],
        "gluon" in above,
        (Statement(re.sub(r"(?m)^    ", "", body).strip()),),
        tuple(map(parameter, names.split(", "))),
        tuple((option.split("=")[0], int(option.split("=")[1])) for option in options),
        ((names.split(", ")[0], definitions),) if definitions else (),
    )


if __name__ == "__main__":
    for name in sys.argv[2:]:
        log = Triton(sys.argv[1], 15).compile(hunted_kernel(name)).log
        log = re.sub(r"/[\w./-]*/site-packages/", "", log)
        (HUNTED / f"{name}.log.gz").write_bytes(gzip.compress(log.encode(), mtime=0))
    close_servers()
