"""A name for a finding that stays the same from one run to the next."""

from __future__ import annotations

import hashlib
import re

from verifier.findings import Finding


def fingerprint(finding: Finding) -> str:
    message = re.sub(r"%[\w$.#-]+", "%", finding.message)
    parts = (finding.rule, finding.verdict.value, finding.pass_name, finding.function, message)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
