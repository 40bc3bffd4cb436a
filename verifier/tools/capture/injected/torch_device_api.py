"""Answers for `torch.cuda`, and for the other places where PyTorch names a type of device."""

from __future__ import annotations

import collections
import functools
from types import SimpleNamespace
from typing import Any

from . import handover

_MEMORY_BYTES = 80 * 2**30
_DO_NOTHING = (
    *("init", "set_device", "set_stream", "synchronize", "empty_cache", "ipc_collect"),
    *("manual_seed", "manual_seed_all", "seed", "seed_all", "set_rng_state", "set_rng_state_all"),
    *("reset_peak_memory_stats", "reset_max_memory_allocated", "set_device_index"),
)
_ARE_IDLE = (
    *("Stream", "ExternalStream", "Event", "CUDAGraph"),
    *("stream", "graph", "device", "device_of", "device_index"),
)
_ARE_ZERO = (
    *("current_device", "current_device_index", "_exchange_device", "_maybe_exchange_device"),
    "initial_seed",
    *("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"),
)


class Idle:
    """A stream, an event, a graph or a scope of the GPU. Nothing runs there, so none waits."""

    cuda_stream = device_index = 0
    device: Any = None

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def __enter__(self) -> Idle:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False

    def elapsed_time(self, end: object) -> float:
        return 1.0

    def record_event(self, event: object = None) -> object:
        return event or Idle()

    record = wait = wait_event = wait_stream = synchronize = __init__
    capture_begin = capture_end = replay = reset = pool = __init__


def replace_device_api(torch: Any, device: Any) -> None:
    gpu = handover.settings()["gpu"]
    vars(torch.version).update(gpu["torch_versions"])
    Idle.device = device
    answers = {
        "is_available": True,
        "current_accelerator": torch.device(device.type),
        "device_count": 1,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "get_device_name": gpu["product"],
        "get_device_capability": tuple(gpu["capability"]),
        "get_device_properties": _properties(gpu),
        "mem_get_info": (_MEMORY_BYTES, _MEMORY_BYTES),
        "memory_stats": collections.defaultdict(int),
        "current_stream": Idle(),
        "default_stream": Idle(),
        "get_rng_state": torch.get_rng_state(),
        "get_rng_state_all": [torch.get_rng_state()],
        **dict.fromkeys(_DO_NOTHING),
        **dict.fromkeys(_ARE_ZERO, 0),
    }
    members = {name: _answering(answer) for name, answer in answers.items()}
    members |= {name: type(name, (Idle,), {}) for name in _ARE_IDLE}
    # `torch.accelerator` came with PyTorch 2.6.
    for module in (torch.cuda, torch.cuda.memory, getattr(torch, "accelerator", torch.cuda)):
        vars(module).update({name: members[name] for name in members.keys() & vars(module)})
    torch._C._get_accelerator = members["current_accelerator"]
    torch._C._cuda_getCurrentRawStream = _answering(0)
    for name in ("range_push", "range_pop", "mark"):
        setattr(torch.cuda.nvtx, name, _answering(0))
    _redirect_to_host(torch, device)


def _answering(answer: object) -> Any:
    return lambda *_, **__: answer


def _properties(gpu: dict[str, Any]) -> SimpleNamespace:
    shared_memory = gpu["shared_memory_kib"] * 1024
    return SimpleNamespace(
        name=gpu["product"],
        major=gpu["capability"][0],
        minor=gpu["capability"][1],
        gcnArchName=gpu["target"].partition(":")[2],
        warp_size=gpu["warp_size"],
        multi_processor_count=gpu["multiprocessors"],
        shared_memory_per_block=shared_memory,
        shared_memory_per_block_optin=shared_memory,
        shared_memory_per_multiprocessor=shared_memory,
        total_memory=_MEMORY_BYTES,
        L2_cache_size=2**25,
        max_threads_per_multi_processor=2048,
        regs_per_multiprocessor=2**16,
    )


def _redirect_to_host(torch: Any, device: Any) -> None:
    """Autocast and generators must be the CPU's, or they would not apply to the tensors."""

    def on_host(value: Any) -> Any:
        is_device = isinstance(value, (str, torch.device))
        return "cpu" if is_device and str(value).partition(":")[0] == device.type else value

    def redirected(function: Any) -> Any:
        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            return function(
                *map(on_host, arguments), **{k: on_host(v) for k, v in keywords.items()}
            )

        return call

    enter_autocast = redirected(torch.autocast.__init__)

    def autocast(self: Any, device_type: str, dtype: Any = None, *rest: Any, **more: Any) -> None:
        # The two types of device differ in their default.
        default = torch.float16 if device_type == device.type else None
        enter_autocast(self, device_type, dtype or default, *rest, **more)

    torch.autocast.__init__ = autocast
    for name in ("is_autocast_enabled", "get_autocast_dtype"):
        setattr(torch, name, redirected(getattr(torch, name)))

    real_generator = torch.Generator

    class AnyGenerator(type(real_generator)):  # type: ignore[misc]
        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, real_generator)

    namespace = {"__new__": lambda _, *given, **named: redirected(real_generator)(*given, **named)}
    torch.Generator = AnyGenerator("Generator", (real_generator,), namespace)
