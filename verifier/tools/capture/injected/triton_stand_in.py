"""Gives Triton a driver for a GPU that is not there: a launch compiles, and does not run."""

from __future__ import annotations

import contextlib
import functools
import math
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from . import handover, stops

# Launch code divides by these to size its grid, so they need only be plausible.
_REGISTERS_OF_A_THREAD = 32
_MILLISECONDS = 1.0


class DeviceUtilities:
    """What Triton's drivers have as `utils`."""

    def get_device_properties(self, device: object = None) -> dict[str, Any]:
        gpu = handover.settings()["gpu"]
        return {
            "arch": gpu["target"].partition(":")[2],
            "max_shared_mem": gpu["shared_memory_kib"] * 1024,
            "multiprocessor_count": gpu["multiprocessors"],
            "warpSize": gpu["warp_size"],
            "max_num_regs": 2**16,
            "max_threads_per_sm": 2048,
            "sm_clock_rate": 1_500_000,
            "mem_clock_rate": 1_500_000,
            "mem_bus_width": 4096,
        }

    def load_binary(self, *_: object) -> tuple[int, ...]:
        """The module, the function, the registers, the spills and the most threads."""
        return 1, 1, _REGISTERS_OF_A_THREAD, 0, 1024

    def unload_module(self, module: object) -> None:
        pass

    def set_printf_fifo_size(self, size: int) -> None:
        pass


class StandInDriver:
    """A Triton driver for a GPU that is not there."""

    utils = DeviceUtilities()

    def is_active(self) -> bool:
        return True

    def get_current_target(self) -> Any:
        gpu = handover.settings()["gpu"]
        backend, _, arch = gpu["target"].partition(":")
        target = import_module("triton.backends.compiler").GPUTarget
        return target(backend, int(arch) if arch.isdigit() else arch, gpu["warp_size"])

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: object) -> None:
        pass

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_device_capability(self, device: object = None) -> tuple[int, ...]:
        return tuple(handover.settings()["gpu"]["capability"])

    def get_device_interface(self) -> Any:
        return import_module("torch").cuda

    def get_active_torch_device(self) -> Any:
        return import_module(".torch_stand_in", __package__).GPU

    def get_benchmarker(self) -> Callable[..., Any]:
        return _call_once

    def get_empty_cache_for_benchmark(self) -> Any:
        return import_module("torch").empty(0, device=self.get_active_torch_device())

    def clear_cache(self, cache: object) -> None:
        pass

    def launcher_cls(self, source: object, metadata: object) -> Callable[..., None]:
        return _skip_launch


class BlasHandle:
    """In place of the vendor's matrix library, whose calls are skipped as launches are."""

    def __init__(self, workspace: object) -> None:
        pass

    def __getattr__(self, name: str) -> Callable[..., None]:
        return _skip_launch


def _skip_launch(*_: object, **__: object) -> None:
    stops.note_launch()


def _call_once(
    fn: Callable[[], object], *_: Any, quantiles: Sequence[float] | None = None, **options: Any
) -> Any:
    """In place of `triton.testing.do_bench`, whose result it shapes."""
    fn()
    if quantiles is not None and len(quantiles) > 1:
        return [_MILLISECONDS] * len(quantiles)
    return [_MILLISECONDS] if options.get("return_mode") == "all" else _MILLISECONDS


def replace_driver(drivers: Any) -> None:
    """`drivers` is the module `triton.runtime.driver`."""
    config, driver = drivers.driver, StandInDriver()
    config.set_active(driver)
    # `reset_active` goes back to the default, which became a property in 3.5.
    setattr(config, "_default" if "_default" in vars(config) else "default", driver)


def replace_blas(_: object) -> None:
    """Tests open a handle as they are imported, which would fail without the vendor's library."""
    library = import_module("triton._C.libtriton")
    *path, name = handover.settings()["gpu"]["blas_handle"].split(".")
    with contextlib.suppress(AttributeError):  # older releases have none for some vendors
        setattr(functools.reduce(getattr, path, library), name, BlasHandle)


def skip_binaries(compiler: Any) -> None:
    """Leave out the assembler, which takes long and whose output nothing loads."""
    make_backend = compiler.make_backend

    @functools.wraps(make_backend)
    def make_backend_without_assembler(target: Any) -> Any:
        backend = make_backend(target)
        if sys.modules["triton"].knobs.compilation.dump_ir:  # a dump disassembles the binary
            return backend
        add_stages = backend.add_stages

        def add_stages_but_last(stages: dict[str, Any], *arguments: Any) -> None:
            add_stages(stages, *arguments)
            stages[backend.binary_ext] = lambda *_: b""

        backend.add_stages = add_stages_but_last
        backend.hash = lambda: str(target)  # Triton 3.4 would ask a linker that its wheel lacks
        return backend

    compiler.make_backend = make_backend_without_assembler


def compile_every_config(autotuning: Any) -> None:
    """On a GPU any config may win, so each launch tries all that `early_config_prune` leaves."""
    tuner = autotuning.Autotuner
    run, bench = tuner.run, tuner._bench

    @functools.wraps(run)
    def run_untuned(self: Any, *arguments: Any, **keywords: Any) -> Any:
        # Launches with one tuning key may still differ in their constexprs and alignments.
        self.cache.clear()
        self.perf_model, self.cache_results, self.do_bench = None, False, _call_once
        return run(self, *arguments, **keywords)

    @functools.wraps(bench)
    def bench_past_failed_passes(self: Any, *arguments: Any, **keywords: Any) -> Any:
        try:
            return bench(self, *arguments, **keywords)
        except RuntimeError as error:
            if stops.PASS_FAILED not in str(error):
                raise
            return [math.inf] * 3  # its log is a finding, and the other configs get their turn

    tuner.run, tuner._bench = run_untuned, bench_past_failed_passes


def skip_timing(testing: Any) -> None:
    """`testing` is the module `triton.testing`."""
    for name in list(vars(testing)):
        if name.startswith("do_bench"):
            setattr(testing, name, _call_once)
