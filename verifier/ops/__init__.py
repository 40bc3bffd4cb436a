"""The op table. Each module of `families` defines some ops, in the primitives of `meanings`."""

from importlib import import_module
from pkgutil import iter_modules

from verifier.ops import families
from verifier.ops.spec import spec_of

__all__ = ["spec_of"]

for _module in iter_modules(families.__path__):
    import_module(f"{families.__name__}.{_module.name}")
