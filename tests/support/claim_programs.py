"""A small kernel for AMD to put claims in."""

V4 = "#ttg.blocked<{sizePerThread = [4], threadsPerWarp = [64], warpsPerCTA = [1], order = [0]}>"
TYPES = {"INTS": "i32", "WIDE": "i64", "BITS": "i1", "DATA": "f32", "PTRS": "!tt.ptr<f32>"}
ALIGNED = "{tt.divisibility = 16 : i32}"
SMALL = "{tt.divisibility = 16 : i32, tt.pointer_range = 32 : i32}"


def kernel(body, pointer=ALIGNED, callee=""):
    """`%m` is a multiple of 16, and `%n` any number. `%i` counts to 256, and `%out` follows it."""
    text = f"""module attributes {{"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 1 : i32, ttg.target = "hip:gfx942", "ttg.threads-per-warp" = 64 : i32}} {{
      {callee}
      tt.func public @k(%x: !tt.ptr<f32> {pointer}, %o: !tt.ptr<f32> {ALIGNED}, %m: i32 {ALIGNED}, %n: i32) {{
        %c0 = arith.constant 0 : i32
        %c1 = arith.constant 1 : i32
        %c4 = arith.constant 4 : i32
        %c256 = arith.constant 256 : i32
        %pid = tt.get_program_id x : i32
        %i = tt.make_range {{end = 256 : i32, start = 0 : i32}} : INTS
        %ms = tt.splat %m : i32 -> INTS
        %ns = tt.splat %n : i32 -> INTS
        %xs = tt.splat %x : !tt.ptr<f32> -> PTRS
        %os = tt.splat %o : !tt.ptr<f32> -> PTRS
        %out = tt.addptr %os, %i : PTRS, INTS
        {body}
        tt.return
      }}
    }}
    """
    for name, element in TYPES.items():
        text = text.replace(name, f"tensor<256x{element}, {V4}>")
    return text


def log(name, before, after):
    headers = [
        f"// -----// IR Dump Before A: {each} ('builtin.module' operation) //----- //"
        for each in (name, "cse")
    ]
    return "\n".join([headers[0], before, headers[1], after])


def outcome(report):
    return report["verdict"], *sorted({finding["rule"] for finding in report["findings"]})


def pointer_load(offsets, mask=""):
    return f"""{offsets}
        %from = tt.addptr %xs, %at : PTRS, INTS
        %v = tt.load %from{mask} : PTRS
        tt.store %out, %v{mask} : PTRS"""


def buffer_load(offsets, mask="", attributes=""):
    return f"""{offsets}
        %v = amdg.buffer_load %x[%at]{mask} {attributes} : !tt.ptr<f32> -> DATA
        tt.store %out, %v{mask} : PTRS"""


WIDE = "{contiguity = 4 : i32}"
TILE = """%first = arith.muli %pid, %c256 : i32
        %firsts = tt.splat %first : i32 -> INTS
        %row = arith.addi %firsts, %i : INTS
        """
GROUPED_TILE = """%left = arith.subi %n, %pid : i32
        %group = arith.minsi %left, %c4 : i32
        %tile = arith.divsi %pid, %group : i32
        """ + TILE.replace("%pid", "%tile")
WRAPPED = "%at = arith.remsi %row, %ms : INTS"
