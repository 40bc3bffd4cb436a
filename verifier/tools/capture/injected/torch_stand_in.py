"""Lets a CPU build of PyTorch make `device="cuda"` tensors. They live in the CPU's memory.

Launch code asks tensors where they are, so each storage remembers whether the program put it on
the host. One that PyTorch made out of sight, such as a gradient's, counts as the GPU's.
"""

from __future__ import annotations

import functools
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import handover
from .torch_device_api import replace_device_api

torch: Any = sys.modules["torch"]
GPU, HOST = torch.device(handover.settings()["gpu"]["torch_device"], 0), torch.device("cpu")
_GPU_KERNEL, _HOST_KERNEL = GPU.type.upper(), HOST.type.upper()  # the dispatcher's keys
_Tensor = torch.Tensor
_UNFILLED = {torch.empty, torch.empty_like, torch.empty_strided, _Tensor.new_empty}
# What these say of a tensor on the GPU.
_ANSWERS = {
    _Tensor.device.__get__: GPU,
    _Tensor.is_cuda.__get__: True,
    _Tensor.is_cpu.__get__: False,
    _Tensor.get_device: GPU.index,
}
_MOVES = {_Tensor.to, _Tensor.cuda, _Tensor.cpu, _Tensor.type_as}
# Only the GPU's kernels for these take an `out_dtype`.
_PRODUCTS = {torch.mm, torch.bmm, torch.addmm, torch.baddbmm}
_NAME_A_DEVICE = {torch.device, torch._C._nn._parse_to}
_ON_HOST = "_layoutcheck_on_host"


class GpuOnHost(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Sees each call of PyTorch. It is off within the call, where every tensor is the CPU's."""

    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        keywords = dict(keywords or {})
        if function in _ANSWERS and _is_on_gpu(arguments[0]):
            return _ANSWERS[function]
        if function in _NAME_A_DEVICE:
            return function(*arguments, **keywords)
        if function in _MOVES:
            return _moved(function, arguments[0], list(arguments[1:]), keywords)
        if function is _Tensor.pin_memory:
            return arguments[0]
        if function is _Tensor.record_stream:
            return None
        if keywords.get("pin_memory"):
            keywords["pin_memory"] = False
        if function in _PRODUCTS and (dtype := keywords.pop("out_dtype", None)):
            arguments = [matrix.to(dtype) for matrix in arguments]
        given = list(_tensors([*arguments, *keywords.values()]))
        if (device := _device_asked_of(function, keywords)) is None:
            on_host = not any(map(_is_on_gpu, given))
        elif not (on_host := device.type != GPU.type):
            keywords["device"] = HOST
        result = function(*arguments, **keywords)
        if device is not None and any(result is t and _is_on_gpu(t) == on_host for t in given):
            result = result.clone()  # `as_tensor` saw no need to copy it to the other side
        if function in _UNFILLED and result.layout is torch.strided:
            result.detach().zero_()  # no kernel will, and leftovers would make runs differ
        if on_host:
            old = [_storage(tensor) for tensor in given]
            for storage in map(_storage, _tensors([result])):
                if storage is not None and not any(storage is each for each in old):
                    setattr(storage, _ON_HOST, True)
        return result


def _device_asked_of(function: Any, keywords: dict[str, Any]) -> Any:
    device = keywords.get("device")
    # `torch.set_default_device` and `with torch.device(...)` would add theirs after this mode.
    defaults = sys.modules.get("torch.utils._device")
    if device is None and defaults and function in defaults._device_constructors():
        device = defaults.CURRENT_DEVICE
    return _as_device(device)


def _as_device(value: Any) -> Any:
    if type(value) is int:
        return GPU
    return torch.device(value) if isinstance(value, (str, torch.device)) else None


def _moved(function: Any, tensor: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """The result of one of `_MOVES`: a copy, if the tensor changes sides."""
    if function is _Tensor.type_as:
        arguments, keywords = [*arguments, *keywords.values()], {}
    elif function is not _Tensor.to:
        arguments, keywords = [GPU if function is _Tensor.cuda else HOST], {}
    place, key = (arguments, 0) if arguments else (keywords, "device")
    wanted: Any = arguments[0] if arguments else keywords.get("device")
    if isinstance(wanted, _Tensor):
        to_gpu = _is_on_gpu(wanted)
    elif (device := _as_device(wanted)) is None:
        to_gpu = _is_on_gpu(tensor)
    elif to_gpu := device.type == GPU.type:
        place[key] = HOST  # type: ignore[index]
    result = tensor.to(*arguments, **keywords)
    if result is tensor and to_gpu != _is_on_gpu(tensor):
        result = tensor.clone()
    if result is not tensor and not to_gpu and (storage := _storage(result)) is not None:
        setattr(storage, _ON_HOST, True)
    return result


def _tensors(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, _Tensor):
            yield value
        elif isinstance(value, (list, tuple)):
            yield from (item for item in value if isinstance(item, _Tensor))


def _storage(tensor: Any) -> Any:
    try:
        return tensor.untyped_storage()
    except RuntimeError:  # a sparse tensor has none
        return None


def _is_on_gpu(tensor: Any) -> bool:
    return bool(tensor.is_cpu) and not hasattr(_storage(tensor), _ON_HOST)


def _seeing_gpu(function: Callable[..., Any]) -> Callable[..., Any]:
    """For code that calls the program back, from within a call or on another thread."""

    @functools.wraps(function)
    def with_mode(*arguments: Any, **keywords: Any) -> Any:
        modes = torch.overrides._get_current_function_mode_stack()
        if any(isinstance(mode, GpuOnHost) for mode in modes):
            return function(*arguments, **keywords)
        with GpuOnHost():
            return function(*arguments, **keywords)

    return with_mode


def _route_custom_ops() -> None:
    """Have the dispatcher, which sees CPU tensors, call a custom op's kernel for the GPU."""
    register = torch.library.Library.impl
    for_gpu = set()

    @functools.wraps(register)
    def impl(library: Any, op: Any, fn: Any, dispatch_key: str = "", **options: Any) -> None:
        key, name = dispatch_key or library.dispatch_key, (library.ns, op)
        author = getattr(fn, "__module__", None) or ""
        # `custom_op` registers the user's kernel through a function of its own.
        is_pytorch_s = author.startswith("torch.") and author != "torch._library.custom_ops"
        if is_pytorch_s or library.ns in ("aten", "prims"):
            register(library, op, fn, dispatch_key, **options)
        elif key == _GPU_KERNEL:
            for_gpu.add(name)
            # This lets it take the place of a kernel for the CPU.
            torch.library._impls.discard(f"{library.ns}/{str(op).split('::')[-1]}/{_HOST_KERNEL}")
            if "allow_override" in register.__code__.co_varnames:
                options["allow_override"] = True
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                register(library, op, _seeing_gpu(fn), _HOST_KERNEL, **options)
        elif key != _HOST_KERNEL or name not in for_gpu:
            register(library, op, _seeing_gpu(fn) if key != "Meta" else fn, dispatch_key, **options)

    torch.library.Library.impl = impl


def _route_saved_tensor_hooks() -> None:
    """They run within a call, and checkpointing compares the devices that they see."""
    hooks = torch.autograd.graph.saved_tensors_hooks
    start = hooks.__init__

    def start_seeing_gpu(self: Any, pack_hook: Any, unpack_hook: Any) -> None:
        start(self, _seeing_gpu(pack_hook), _seeing_gpu(unpack_hook))

    hooks.__init__ = start_seeing_gpu


def attach(_: object) -> None:
    replace_device_api(torch, GPU)
    _route_custom_ops()
    _route_saved_tensor_hooks()
    torch.autograd._engine_run_backward = _seeing_gpu(torch.autograd._engine_run_backward)
    thread: Any = threading.Thread
    thread._bootstrap_inner = _seeing_gpu(thread._bootstrap_inner)
    GpuOnHost().__enter__()
