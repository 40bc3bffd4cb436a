"""Run by Triton's interpreter: answers one JSON question per line of standard input.

{"type": T, "sizes": [lanes, warps, ctas]} asks for the bases of T. With "reshape": SHAPE it asks
for the type that Triton infers for a reshape, and with "op": TEXT whether it accepts that op on %x.
The answer is null where Triton refuses the module.
"""

import json
import sys
import tempfile
from pathlib import Path

from triton._C.libtriton import gluon_ir, ir

MODULE = """
module attributes {{"ttg.threads-per-warp" = {} : i32, "ttg.num-warps" = {} : i32, "ttg.num-ctas" = {} : i32}} {{
  tt.func @f(%x: {type}) {{
    {op}
    tt.return
  }}
}}
"""


def answer(question, context, path):
    path.write_text(
        MODULE.format(*question["sizes"], type=question["type"], op=question.get("op", ""))
    )
    try:
        module = ir.parse_mlir_module(str(path), context)
    except RuntimeError:
        return None
    if "op" in question:
        return True
    builder = gluon_ir.GluonOpBuilder(context)
    value = module.get_function("f").args(0)
    if "reshape" in question:
        builder.set_insertion_point_to_start(builder.new_block())
        return str(builder.create_reshape(value, question["reshape"], False).get_type())
    is_tensor = question["type"].startswith("tensor")
    read = (
        builder.get_gluon_layout_from_tensor if is_tensor else builder.get_gluon_layout_from_memdesc
    )
    layout = builder.to_linear_layout(read(value)._to_ir(builder), question["shape"])
    names = (
        {"register": "reg", "lane": "lane", "warp": "warp"} if is_tensor else {"offset": "offset"}
    )
    return {
        name: getattr(layout, f"{short}_bases")
        for name, short in (names | {"block": "block"}).items()
    }


def main():
    context = ir.context()
    ir.load_dialects(context)
    with tempfile.TemporaryDirectory() as folder:
        for line in sys.stdin:
            print(json.dumps(answer(json.loads(line), context, Path(folder, "f.mlir"))), flush=True)


main()
