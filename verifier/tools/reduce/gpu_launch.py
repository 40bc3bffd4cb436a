"""The part of a witness's script that is the same for each: it is copied there, and run by Triton's
Python. It needs PyTorch and a GPU."""

from __future__ import annotations

import math
import re
from importlib import import_module
from typing import Any

# What follows this line is copied.
HALF = 1 << 22  # elements of each buffer on either side of its pointer, at the least
DTYPES = {
    "f8E5M2": "float8_e5m2",
    "f8E4M3FN": "float8_e4m3fn",
    "i1": "bool",
    "bf16": "bfloat16",
}


def gpu_arguments(torch: Any, device: Any, described: list[dict[str, Any]]) -> list[Any]:
    """Element i of a buffer is pattern[i mod length], for negative i too."""
    arguments: list[Any] = []
    for each in described:
        name = re.sub(r"!tt\.ptr<(\w+).*", r"\1", each["type"])
        kind = "float" if name[0] == "f" else "int"
        dtype = getattr(torch, DTYPES.get(name) or kind + name[1:])
        number = float if dtype.is_floating_point else int
        if "pattern" in each:
            pattern = torch.tensor(list(map(number, each["pattern"])), dtype=number).to(dtype)
            repeats = 16 * (HALF // 16 // len(pattern) + 1)
            arguments.append(pattern.repeat(2 * repeats).to(device)[repeats * len(pattern) :])
        else:
            arguments.append(number(each["value"]) if "value" in each else dtype)
    for position, each in enumerate(described):
        if "alias_of" in each:
            owner = arguments[each["alias_of"]].view(torch.uint8)
            start = owner.storage_offset() + each["byte_offset"]
            aliased = owner.as_strided([HALF // 2], [1], start)
            arguments[position] = aliased.view(arguments[position])
    return arguments


def agree(expected: Any, got: float, bits: int) -> bool:
    """Integers are compared by their bits, and floats allow for rounding."""
    if isinstance(got, int):
        return (int(expected) - got) % (1 << bits) == 0
    close = math.isclose(float(expected), got, rel_tol=1e-2 if bits < 32 else 1e-4, abs_tol=1e-6)
    return close or (math.isnan(float(expected)) and math.isnan(got))


def launch(compiled: Any, witness: dict[str, Any]) -> int:
    """Prints the first wrong elements. The exit status is 1 if there is any."""
    torch, triton = import_module("torch"), import_module("triton")
    device = triton.runtime.driver.active.get_active_torch_device()
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device=device))
    arguments = gpu_arguments(torch, device, witness["arguments"])
    compiled[tuple(witness["grid"])](*arguments)
    torch.cuda.synchronize()
    compared = wrong = 0
    for store in witness["stores"]:
        buffer, name = arguments[store["argument"]], witness["arguments"][store["argument"]]["name"]
        start = buffer.storage_offset() + store["first"]
        stored = buffer.as_strided([len(store["values"])], [1], start).tolist()
        for offset, expected in enumerate(store["values"]):
            compared += expected is not None
            if expected is not None and not agree(expected, stored[offset], 8 * buffer.itemsize):
                wrong += 1
                if wrong <= 8:
                    place = f"{name.lstrip('%')}[{store['first'] + offset}]"
                    print(f"{place}: expected {expected}, got {stored[offset]}")
    print(f"{wrong} of {compared} elements are wrong")
    return int(wrong > 0)
