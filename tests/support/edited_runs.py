"""One run of a pass by the real compiler, with its output edited."""

import gzip
import re


def edited_run(path, *edits):
    """The log, with the first match of each (pattern, replacement) in its second snapshot replaced."""
    text = gzip.decompress(path.with_name(f"{path.name}.log.gz").read_bytes()).decode()
    start = text.rindex("// -----// IR Dump")
    before, after = text[:start], text[start:]
    for pattern, replacement in edits:
        after, count = re.subn(pattern, replacement, after, count=1)
        assert count, pattern
    return before + after


def outcome(report):
    """What became of the values of the log's only run."""
    assert report["verdict"] != "error", report["findings"]
    (run,) = report["passes"]
    return run["values"]
