"""The rules. Importing a rule's module registers it."""

from functools import cache
from importlib import import_module

# The other modules are imported only by a rule that has work for them.
_MODULES = (
    "views.shared_memory",
    "concat.rule",
    "structure.conflicts",
    "descriptors.rule",
    "structure.dominance",
    "structure.legal_encodings",
    "structure.tensor_memory",
    "values.judge",
    "views.shapes",
    "views.registers",
)


@cache
def load_rules() -> None:
    for module in _MODULES:
        import_module(f"{__name__}.{module}")
