"""What the real Triton says of layouts."""

import json
import subprocess

from project import TESTS

ORACLE = TESTS / "oracles" / "triton_layouts.py"


def ask_triton(python, questions):
    lines = "".join(json.dumps(question) + "\n" for question in questions)
    run = subprocess.run([python, ORACLE], input=lines, capture_output=True, text=True, timeout=600)
    answers = [json.loads(line) for line in run.stdout.splitlines()]
    assert len(answers) == len(questions), (questions[len(answers)], run.stderr[-2000:])
    return answers
