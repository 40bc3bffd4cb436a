"""One object for each distinct type or attribute, so that equality is identity."""

from typing import Any, ClassVar, Self


class Interned:
    """Subclasses name their fields in `__match_args__` and are built from them by position."""

    __match_args__: ClassVar[tuple[str, ...]] = ()
    _instances: ClassVar[dict[tuple[Any, ...], Any]] = {}

    def __new__(cls, *fields: Any) -> Self:
        key = (cls, fields)
        found: Self | None = cls._instances.get(key)
        if found is None:
            found = cls._instances[key] = object.__new__(cls)
            found.__dict__.update(zip(cls.__match_args__, fields, strict=True))
        return found

    def replace(self, **changes: Any) -> Self:
        return type(self)(*(changes.get(name, getattr(self, name)) for name in self.__match_args__))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self.__match_args__)

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        raise NotImplementedError
