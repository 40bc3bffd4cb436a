"""The rules, in a package for each family. Importing a rule's module registers it.

The two modules beside the families are their interface to the driver: `registry` is how a rule is
declared and what it is given, and `comparison` is what a rule on two modules returns.
"""

from functools import cache
from importlib import import_module

# The other modules are imported only by a rule that has work for them.
_MODULES = (
    "views.shared_memory",
    "claims.launch",
    "claims.rules",
    "concat.rule",
    "structure.conflicts",
    "descriptors.rule",
    "shared_memory.rule",
    "lowering.rule",
    "protocol.rule",
    "structure.dominance",
    "structure.legal_encodings",
    "structure.scaled_dots",
    "structure.tensor_memory",
    "values.judge",
    "views.registers",
    "views.tiles",
)


@cache
def load_rules() -> None:
    for module in _MODULES:
        import_module(f"{__name__}.{module}")
