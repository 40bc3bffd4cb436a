"""A concrete `Concat` as MLIR, before the merge and after it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod

from verifier.tools.theorems.concat_rule import Box, Buffer, Concat, Entry, Fill


def unmerged(concat: Concat) -> str:
    tile = _Tile(concat.shape)
    timed = [
        *tile.allocated("source", concat.source),
        *tile.allocated("dest", concat.dest),
        *tile.filled("source", concat.source.fill),
        *tile.filled("dest", concat.dest.fill),
        *tile.copied("source", "source", concat.source),
        *tile.copied("dest", "dest", concat.dest),
        (concat.source.to_tensor_time, tile.to_tensor("%source_tile", "source")),
        (concat.dest.to_tensor_time, tile.to_tensor("%dest_tile", "dest")),
    ]
    box, part = _spelt_box(concat.box), f"tensor<{_body(concat.box)}>"
    join = [
        f"%part = tensor.extract_slice %source_tile{box} : {tile.tensor} to {part}",
        f"%joined = tensor.insert_slice %part into %dest_tile{box} : {part} into {tile.tensor}",
    ]
    return _function(concat, timed, join)


def merged(concat: Concat, keeps_fill: bool) -> str:
    """The earlier alloc survives, and the dest's `to_tensor` stands for the insert."""
    tile = _Tile(concat.shape)
    name, kept = ("source", concat.source) if concat.source_survives else ("dest", concat.dest)
    timed = [
        *tile.allocated(name, kept),
        *(tile.filled(name, kept.fill) if keeps_fill else ()),
        *tile.copied("source", name, concat.source),
        *tile.copied("dest", name, concat.dest),
        (concat.dest.to_tensor_time, tile.to_tensor("%joined", name)),
    ]
    return _function(concat, timed, [])


class _Tile:
    """Writes the ops on buffers of one shape, each with its time."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = shape
        body = "".join(f"{size}x" for size in shape) + "i32"
        self.memref, self.tensor = f"memref<{body}>", f"tensor<{body}>"

    def allocated(self, name: str, buffer: Buffer) -> Iterator[tuple[int, str]]:
        yield buffer.alloc_time, f"%{name} = memref.alloc() : {self.memref}"

    def filled(self, name: str, fill: Fill) -> Iterator[tuple[int, str]]:
        if not fill.is_present:
            return
        padding = f"%pad{fill.padding.symbol}" if fill.padding.symbol else f"%{name}_pad"
        if not fill.padding.symbol:
            yield fill.time, f"{padding} = arith.constant {fill.padding.value} : i32"
        text = f"linalg.fill ins({padding} : i32) outs(%{name} : {self.memref})"
        lines = [f"scf.if %{name}_guard {{", f"  {text}", "}"] if fill.is_guarded else [text]
        yield from ((fill.time, line) for line in lines)

    def copied(self, name: str, target: str, buffer: Buffer) -> Iterator[tuple[int, str]]:
        for number, (box, time) in enumerate(buffer.copies):
            each, view = f"{name}{number}", self._view(box)
            place = f"{_spelt_box(box)} : {self.memref} to {view}"
            yield time, f"%from_{each} = memref.subview %in_{each}{place}"
            yield time, f"%to_{each} = memref.subview %{target}{place}"
            yield time, f"memref.copy %from_{each}, %to_{each} : {view} to {view}"

    def to_tensor(self, result: str, name: str) -> str:
        types = f"{self.memref} to {self.tensor}"
        return f"{result} = bufferization.to_tensor %{name} restrict writable : {types}"

    def _view(self, box: Box) -> str:
        strides = [prod(self.shape[dim + 1 :]) for dim in range(len(self.shape))]
        start = sum(span.offset.value * stride for span, stride in zip(box, strides, strict=True))
        offset = start if all(span.offset.is_constant for span in box) else "?"
        return f"memref<{_body(box)}, strided<{strides}, offset: {offset}>>"


def _function(concat: Concat, timed: list[tuple[int, str]], join: list[str]) -> str:
    tile, result = _Tile(concat.shape), f"tensor<{_body(concat.read)}>"
    read, buffers = _spelt_box(concat.read), {"source": concat.source, "dest": concat.dest}
    boxes = [concat.box, concat.read, *(copy.box for copy in concat.copies)]
    parameters = [
        *(
            f"%in_{name}{number}: {tile.memref}"
            for name, buffer in buffers.items()
            for number in range(len(buffer.copies))
        ),
        *(f"{_spelt(e)}: index" for box in boxes for span in box for e in span if e.symbol),
        *(f"%pad{b.fill.padding.symbol}: i32" for b in buffers.values() if b.fill.padding.symbol),
        *(f"%{name}_guard: i1" for name, buffer in buffers.items() if buffer.fill.is_guarded),
    ]
    body = [
        *(text for _, text in sorted(timed, key=lambda op: op[0])),
        *join,
        f"%read = tensor.extract_slice %joined{read} : {tile.tensor} to {result}",
        f"return %read : {result}",
    ]
    head = f"func.func @concat({', '.join(dict.fromkeys(parameters))}) -> {result} {{"
    return "\n".join([head, *(f"  {line}" for line in body), "}\n"])


def _spelt(entry: Entry) -> str:
    return f"%n{entry.symbol}_{entry.value}" if entry.symbol else str(entry.value)


def _spelt_box(box: Box) -> str:
    lists = ([_spelt(s.offset) for s in box], [_spelt(s.size) for s in box], ["1"] * len(box))
    return " ".join(f"[{', '.join(entries)}]" for entries in lists)


def _body(box: Box) -> str:
    return "".join(f"{'?' if span.size.symbol else span.size.value}x" for span in box) + "i32"
