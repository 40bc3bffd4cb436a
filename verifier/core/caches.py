"""Caches of results that can be computed again, which a long run empties to bound its memory.

A table whose entries must stay, such as the one that interns terms, is a plain dictionary instead.
"""

from __future__ import annotations

import gc
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from functools import _lru_cache_wrapper

Result = TypeVar("Result")
_CACHES: list[_lru_cache_wrapper[Any]] = []


def remembered(
    most: int | None = None,
) -> Callable[[Callable[..., Result]], _lru_cache_wrapper[Result]]:
    """Cache a function's results, or the latest `most` of them, until `forget_cached_results`."""

    def register(function: Callable[..., Result]) -> _lru_cache_wrapper[Result]:
        cached = lru_cache(most)(function)
        _CACHES.append(cached)
        return cached

    return register


def forget_cached_results() -> None:
    """The caches refill with what later kernels need."""
    for cached in _CACHES:
        cached.cache_clear()
    gc.collect()
