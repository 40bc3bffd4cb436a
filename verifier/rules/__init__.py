"""The rules. Importing a rule's module registers it."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules


@cache
def load_rules() -> None:
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
