"""Damages real modules and logs at random, and looks for a crash or a hang in the whole driver.

python fuzz/damage.py SECONDS PATH...
"""

import faulthandler
import random
import re
import sys
import time
from pathlib import Path

from verifier.driver.check import check_text
from verifier.driver.options import Options
from verifier.grammar.logs.inputs import expand, read_blocks

HANG_SECONDS = 60
HEADER = "// -----// IR Dump Before Pass ({}) ('builtin.module' operation) //----- //\n"
NUMBERS = ["0", "1", "2", "3", "-1", "7", "64", "4096", "2147483648", str(2**64), "0.5", "true"]
KINDS = [
    r"(?<![%#\w])\d+",
    r"%[\w.-]+(?:#\d)?",
    r"#\w+(?![\w.])",
    r"\b[a-z]+\.[a-z_0-9.]+",
    r"[if]\d+\b|index",
    r"tensor<[^<>]*>|!\w+\.\w+<[^<>]*>",
    r"\d+x",
    r", #\w+",
    r"\[[^][]*\]",
    r"\{[^{}\n]*\}",
    r"\w+ = [^,{}\n]+,?",
    r"(?<=[a-z] = )(?:\[[^=]*?\](?=, [a-z]|\})|\w+<[^<>\n]*>|[^][,{}<>\n]+)",
    r"<[^<>\n]*>",
    r"\([^()\n]*\)",
    r".*\n",
    r"\w+",
    r"\W",
]


def damaged(text: str, rng: random.Random) -> str:
    """Swap one piece for another of its kind, so that the result often still parses."""
    pieces = list(re.finditer(kind := rng.choice(KINDS), text))
    if not pieces:
        return text
    piece, other = rng.choice(pieces), rng.choice(pieces)[0]
    choices = NUMBERS if kind == KINDS[0] else [other, other, other, "", piece[0] + other]
    if rng.random() < 0.3:
        return text.replace(piece[0], rng.choice(choices))
    return text[: piece.start()] + rng.choice(choices) + text[piece.end() :]


def sample(text: str, rng: random.Random) -> str:
    """A short input with some damage: a few dumps, a module, or a module and its rewrite."""
    dumps = re.split(r"(?m)^(?=// -----// )", text)
    if len(dumps) > 1:
        first = rng.randrange(len(dumps))
        dumps = dumps[first : first + 3]
    elif rng.random() < 0.5:
        dumps = [HEADER.format("tritongpu-coalesce") + text, HEADER.format("cse") + text]
    for _ in range(rng.choice([1, 1, 2, 3])):
        victim = rng.randrange(len(dumps))
        dumps[victim] = damaged(dumps[victim], rng)
    return "".join(dumps)


def crashes(text: str) -> list[str]:
    findings = check_text(text, "damaged", Options()).findings
    return [finding.message for finding in findings if finding.rule == "internal-error"]


def main(seconds: str, *paths: str) -> int:
    files, seen, rng = expand(paths), set(), random.Random()
    end, count = time.monotonic() + float(seconds), 0
    while time.monotonic() < end:
        original = "".join(read_blocks(rng.choice(files)))
        for _ in range(10):
            text, count = sample(original, rng), count + 1
            Path("damaged-last.log").write_text(text)
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            for crash in crashes(text):
                if crash[:60] not in seen:
                    seen.add(crash[:60])
                    Path(f"damaged-{len(seen)}.log").write_text(text)
                    print(f"damaged-{len(seen)}.log: {crash}", flush=True)
    print(f"{count} inputs, {len(seen)} kinds of crash")
    return bool(seen)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
