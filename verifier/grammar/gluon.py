"""Reads encodings as Gluon spells them, such as `gl.BlockedLayout([1], [32], [4], [0])`.

The text is parsed as Python and never run, so an argument is a literal, a layout or a name.
"""

from __future__ import annotations

import ast
import re
from typing import Any

from verifier.core.errors import InputError
from verifier.grammar.short_form import bracketed
from verifier.ir.attributes import spell

GLUON_START = r"(?<![\w.#!$-])(?:\w+\.)*[A-Z]\w*Layout(?:\.\w+)?\("
_LONGEST = 20_000

# For each class its attribute, and its parameters in order as `name:key`. One with no key says
# nothing that the type does not.
_CGA = "cga_layout:CGALayout"
_CLASSES = {
    "BlockedLayout": "#ttg.blocked size_per_thread:sizePerThread threads_per_warp:threadsPerWarp"
    f" warps_per_cta:warpsPerCTA order:order {_CGA}",
    "SliceLayout": "#ttg.slice dim:dim parent:parent",
    "DistributedLinearLayout": "#ttg.generic_linear reg_bases:register lane_bases:lane"
    " warp_bases:warp block_bases:block shape:",
    "DotOperandLayout": "#ttg.dot_op operand_index:opIdx parent:parent k_width:kWidth",
    "NVMMADistributedLayout": "#ttg.nvidia_mma version:version warps_per_cta:warpsPerCTA"
    f" instr_shape:instrShape {_CGA}",
    "AMDMFMALayout": "#ttg.amd_mfma version:version instr_shape:instrShape transposed:isTransposed"
    " warps_per_cta:warpsPerCTA element_bitwidth:elementBitWidth tiles_per_warp:tilesPerWarp"
    f" {_CGA}",
    "AMDWMMALayout": "#ttg.amd_wmma version:version transposed:isTranspose warp_bases:warp"
    f" reg_bases:register instr_shape:instrShape {_CGA} rank:rank",
    "NVMMASharedLayout": "#ttg.nvmma_shared swizzle_byte_width:swizzlingByteWidth"
    " element_bitwidth:elementBitWidth rank:rank transposed:transposed fp4_padded:fp4Padded"
    f" {_CGA}",
    "SwizzledSharedLayout": "#ttg.swizzled_shared vec:vec per_phase:perPhase max_phase:maxPhase"
    f" order:order {_CGA}",
    "PaddedSharedLayout": "#ttg.padded_shared interval_padding_pairs:padding offset_bases:offset"
    " cga_layout:block shape:",
    "PaddedSharedLayout.with_identity_for": "#ttg.padded_shared interval_padding_pairs:padding"
    f" shape:shape order:order {_CGA}",
    "SharedLinearLayout": "#ttg.shared_linear offset_bases:offset block_bases:block"
    " alignment:alignment",
    "PartitionedSharedLayout": "#ttg.partitioned_shared num_partitions:numPartitions"
    " num_groups:numGroups partition_dim:partitionDim partition_layout:partitionLayout",
    "TensorMemoryLayout": "#ttng.tensor_memory_encoding block:block col_stride:colStride"
    f" {_CGA} two_ctas:twoCTAs fp4_padded:fp4Padded",
    "TensorMemoryScalesLayout": f"#ttng.tensor_memory_scales_encoding {_CGA}",
}
# Parameters of earlier releases, which are taken by name only.
_EARLIER = {
    "ctas_per_cga": "CTAsPerCGA",
    "cta_split_num": "CTASplitNum",
    "cta_order": "CTAOrder",
    "warps_per_cta": "warpsPerCTA",
    "tiles_per_warp": "tilesPerWarp",
    "block_bases": "block",
}


def from_gluon(text: str) -> str:
    """The text with each of Gluon's layouts written as MLIR."""
    parts = []
    while found := re.search(GLUON_START, text):
        _, end = bracketed(text, found.end())
        if end - found.start() > _LONGEST:
            raise InputError(f"a layout is longer than {_LONGEST:,} characters")
        try:
            call = ast.parse(text[found.start() : end], mode="eval").body
            parts += [text[: found.start()], _value(call)]
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(f"{found[0]}...) is not a call in Python's syntax") from None
        text = text[end:]
    return "".join(parts) + text


def _value(node: ast.expr) -> Any:
    """A number, a flag, a tuple of such, None, or the MLIR text of a layout."""
    match node:
        case ast.Constant(bool() | int() | None as literal):
            return literal
        case ast.Name(word):
            return word
        case ast.List(items) | ast.Tuple(items):
            return tuple(map(_value, items))
        case ast.Call(function, arguments, keywords) if re.match(GLUON_START, ast.unparse(node)):
            name = re.sub(r"^(?:[a-z_]\w*\.)*", "", ast.unparse(function))
            return _layout(name, arguments, keywords)
    raise InputError(
        f"{ast.unparse(node)[:60]} is not a literal", help="give its value, or print the layout"
    )


def _layout(name: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> str:
    if name not in _CLASSES:
        raise InputError(f"{name} gives no layout that is known", help="print the layout in Gluon")
    attribute, *parameters = _CLASSES[name].split()
    keys = dict(parameter.split(":") for parameter in parameters)
    if len(arguments) > len(keys):
        raise InputError(f"{name} takes {len(keys)} arguments: {', '.join(keys)}")
    fields = dict(zip(keys.values(), map(_value, arguments), strict=False))
    for keyword in keywords:
        key = (_EARLIER | keys).get(keyword.arg or "")
        if key is None or key in fields:
            raise InputError(f"{name} takes each of {', '.join(keys)} once, and not {keyword.arg}")
        fields[key] = _value(keyword.value)
    return _written_out(attribute, {k: v for k, v in fields.items() if k and v is not None})


def _written_out(attribute: str, fields: dict[str, Any]) -> str:
    padding = ""
    match attribute, fields:
        case "#ttg.nvidia_mma", {"version": (major, minor)}:
            del fields["version"]
            fields |= {"versionMajor": major, "versionMinor": minor}
        case "#ttng.tensor_memory_encoding", {"block": (rows, columns)}:
            del fields["block"]
            fields |= {"blockM": rows, "blockN": columns}
        case "#ttg.amd_wmma", {"warp": _}:
            fields["ctaLayout"] = _braced({k: fields.pop(k, ()) for k in ("register", "warp")})
        case "#ttg.shared_linear", _:
            fields.setdefault("alignment", 16)
        case "#ttg.padded_shared", {"padding": tuple() as pairs}:
            del fields["padding"]
            padding = re.sub(r"\[(\d+), (\d+)\]", r"\1:+\2", spell(pairs)) + " "
    return f"{attribute}<{padding}{_braced(fields)}>"


def _braced(fields: dict[str, Any]) -> str:
    entries = (f"{k} = {v if isinstance(v, str) else spell(v)}" for k, v in fields.items())
    return "{" + ", ".join(entries) + "}"
