"""Bounds the memory of a long run. Nearly all of it is what caches know of op forms and types."""

import gc
import sys

# A term equals only itself, so this module's caches are tables of record and not short cuts.
_KEPT = "verifier.prover.kernel.terms"
_SETUP_ENTRIES = 32  # a smaller cache holds a parser, a pattern or the like


def forget_cached_results() -> None:
    """Empty the package's `functools` caches, which refill with what later kernels need."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("verifier.")]
    for function in [value for module in modules for value in list(vars(module).values())]:
        is_cache = hasattr(function, "cache_clear") and function.__module__ != _KEPT
        if is_cache and function.cache_info().currsize > _SETUP_ENTRIES:
            function.cache_clear()
    gc.collect()
