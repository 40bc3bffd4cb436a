"""Where things are in the checkout, and the exit codes that the docs promise."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
TESTS = ROOT / "tests"
EXIT_CODES = {"proved": 0, "partial": 0, "refuted": 1, "error": 2, "unknown": 3}
