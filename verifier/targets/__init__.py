"""What is particular to a vendor's compiler and hardware: each module here registers one target."""

from importlib import import_module
from pkgutil import iter_modules

from verifier.targets.target import (
    NO_ROLE,
    TARGETS,
    Role,
    Target,
    roles_of,
    stage_closings,
    stage_openings,
    target_of,
)

__all__ = [
    "NO_ROLE",
    "TARGETS",
    "Role",
    "Target",
    "roles_of",
    "stage_closings",
    "stage_openings",
    "target_of",
]

for _module in iter_modules(__path__):
    if not _module.ispkg:
        import_module(f"{__name__}.{_module.name}")
