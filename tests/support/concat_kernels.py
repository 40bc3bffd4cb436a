"""Writes kernels that join two padded loads of a tile, and merges of them, right or wrong."""

from dataclasses import dataclass, replace

SUM = """ dimensions = [{dim}]
  (%in: i32, %sum: i32) {{
    %more = arith.addi %in, %sum : i32
    linalg.yield %more : i32
  }}"""
TILE = "tensor<{R}x{C}xi32>"
# Each takes %joined and gives %used, of the same shape.
USES = {
    "plain": f"%used = tensor.cast %joined : {TILE} to {TILE}",
    "squared": f"%used = arith.muli %joined, %joined : {TILE}",
    "times zero": f"%used = arith.muli %joined, %zeros : {TILE}",
    "transposed twice": f"""%room = tensor.empty() : tensor<{{C}}x{{R}}xi32>
%turned = linalg.transpose ins(%joined : {TILE}) outs(%room : tensor<{{C}}x{{R}}xi32>) permutation = [1, 0]
%used = linalg.transpose ins(%turned : tensor<{{C}}x{{R}}xi32>) outs(%zeros : {TILE}) permutation = [1, 0]""",
    "reshaped": f"""%flat = tensor.collapse_shape %joined [[0, 1]] : {TILE} into tensor<{{N}}xi32>
%used = tensor.expand_shape %flat [[0, 1]] output_shape [{{R}}, {{C}}] : tensor<{{N}}xi32> into {TILE}""",
    "even columns": f"""%even = tensor.extract_slice %joined[0, 0] [{{R}}, {{H}}] [1, 2] : {TILE} to tensor<{{R}}x{{H}}xi32>
%used = tensor.insert_slice %even into %zeros[0, 1] [{{R}}, {{H}}] [1, 2] : tensor<{{R}}x{{H}}xi32> into {TILE}""",
    "row sums": f"""%start = arith.constant dense<0> : tensor<{{R}}xi32>
%sums = linalg.reduce ins(%joined : {TILE}) outs(%start : tensor<{{R}}xi32>){SUM.replace("{dim}", "1")}
%used = linalg.broadcast ins(%sums : tensor<{{R}}xi32>) outs(%zeros : {TILE}) dimensions = [1]""",
    "column sums": f"""%start = arith.constant dense<0> : tensor<{{C}}xi32>
%sums = linalg.reduce ins(%joined : {TILE}) outs(%start : tensor<{{C}}xi32>){SUM.replace("{dim}", "0")}
%used = linalg.broadcast ins(%sums : tensor<{{C}}xi32>) outs(%zeros : {TILE}) dimensions = [0]""",
    "left factor": f"""%ones = arith.constant dense<1> : tensor<{{C}}x{{C}}xi32>
%used = linalg.matmul ins(%joined, %ones : {TILE}, tensor<{{C}}x{{C}}xi32>) outs(%zeros : {TILE}) -> {TILE}""",
    "right factor": f"""%ones = arith.constant dense<1> : tensor<{{R}}x{{R}}xi32>
%used = linalg.matmul ins(%ones, %joined : tensor<{{R}}x{{R}}xi32>, {TILE}) outs(%zeros : {TILE}) -> {TILE}""",
}
HEAD = f"""func.func @kernel(%a: memref<?xi32>, %b: memref<?xi32>, %out: memref<?xi32>, %n: index, %m: index) {{{{
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%all = arith.constant {{R}} : index
%pad1 = arith.constant 1 : i32
%pad2 = arith.constant 2 : i32
%zeros = arith.constant dense<0> : {TILE}
%n_up = arith.maxsi %n, %c0 : index
%rows_n = arith.minsi %n_up, %all : index
%m_up = arith.maxsi %m, %c0 : index
%rows_m = arith.minsi %m_up, %all : index
%fewest = arith.minsi %rows_n, %rows_m : index
%n_short = arith.cmpi slt, %rows_n, %all : index
%m_short = arith.cmpi slt, %rows_m, %all : index"""
BUFFER = "memref<{R}x{C}xi32>"
WINDOW = "memref<{R}x{C}xi32, strided<[{C}, 1], offset: ?>>"


@dataclass(frozen=True)
class Load:
    """Columns `start` to `end` of `rows` rows. The fill runs if `guard` holds."""

    argument: str
    start: int
    end: int
    rows: str = "%rows_n"
    padding: str | None = "%pad1"
    guard: str | None = None

    def fill(self, buffer):
        text = f"linalg.fill ins({self.padding} : i32) outs({buffer} : {BUFFER})"
        guarded = f"scf.if {self.guard} {{{{\n{text}\n}}}}" if self.guard else text
        return [guarded] if self.padding else []

    def copy(self, buffer):
        name, width = self.argument, self.end - self.start
        box = f"[0, {self.start}] [{self.rows}, {width}] [1, 1]"
        source, target = (
            f"memref<?x{width}xi32, strided<[{{C}}, 1], offset: {offset}>>"
            for offset in ("?", self.start)
        )
        return [
            f"{name}_tile = memref.reinterpret_cast {name} to offset: [%i], sizes: [{{R}}, {{C}}], strides: [{{C}}, 1] : memref<?xi32> to {WINDOW}\n"
            f"{name}_from = memref.subview {name}_tile{box} : {WINDOW} to {source}\n"
            f"{name}_to = memref.subview {buffer}{box} : {BUFFER} to {target}\n"
            f"memref.copy {name}_from, {name}_to : {source} to {target}"
        ]


@dataclass(frozen=True)
class Kernel:
    """`loop` is None, "stores" (each iteration does) or "sums" (the loop carries a total)."""

    source: Load = Load("%a", 0, 2)
    dest: Load = Load("%b", 2, 4)
    split: int = 2
    stored_rows: str = "%rows_n"
    use: str = "plain"
    loop: str | None = None
    shape: tuple[int, int] = (3, 4)

    def unmerged(self):
        lines = []
        for name, load in (("%left", self.source), ("%right", self.dest)):
            lines += [f"{name} = memref.alloc() : {BUFFER}", *load.fill(name), *load.copy(name)]
            lines.append(f"{name}_t = bufferization.to_tensor {name} restrict writable : {BUFFER}")
        box, part = f"[0, 0] [{{R}}, {self.split}] [1, 1]", f"tensor<{{R}}x{self.split}xi32>"
        lines.append(f"%part = tensor.extract_slice %left_t{box} : {TILE} to {part}")
        lines.append(f"%joined = tensor.insert_slice %part into %right_t{box} : {part} into {TILE}")
        return self.around(lines)

    def merged(self, *writes, hoists=False):
        """`writes` are fills and copies into `%both`; by default, the two copies."""
        writes = writes or (self.source.copy("%both"), self.dest.copy("%both"))
        alloc = [f"%both = memref.alloc() : {BUFFER}"]
        snapshot = f"%joined = bufferization.to_tensor %both restrict writable : {BUFFER}"
        lines = [*(line for write in writes for line in write), snapshot]
        return self.around(lines, alloc) if hoists else self.around(alloc + lines)

    def around(self, joining, hoisted=()):
        body = [*joining, USES[self.use]]
        if self.loop == "sums":
            head = f"%total = scf.for %i = %c0 to %m step %c1 iter_args(%so_far = %zeros) -> ({TILE}) {{{{"
            tail = [
                f"%next = arith.addi %so_far, %used : {TILE}",
                f"scf.yield %next : {TILE}",
                "}}",
            ]
            body = [head, *body, *tail, *self.store("%total", "%c0")]
        elif self.loop == "stores":
            body = ["scf.for %i = %c0 to %m step %c1 {{", *body, *self.store("%used", "%i"), "}}"]
        else:
            body = ["%i = arith.constant 0 : index", *body, *self.store("%used", "%i")]
        rows, columns = self.shape
        text = "\n".join([HEAD, *hoisted, *body, "return", "}}", ""])
        return text.format(R=rows, C=columns, N=rows * columns, H=columns // 2)

    def store(self, tile, offset):
        box, view = f"[0, 0] [{self.stored_rows}, {{C}}] [1, 1]", WINDOW.replace("{R}", "?")
        return [
            f"%window = memref.reinterpret_cast %out to offset: [{offset}], sizes: [{{R}}, {{C}}], strides: [{{C}}, 1] : memref<?xi32> to {WINDOW}",
            f"%target = memref.subview %window{box} : {WINDOW} to {view}",
            f"%stored = tensor.extract_slice {tile}{box} : {TILE} to tensor<?x{{C}}xi32>",
            f"bufferization.materialize_in_destination %stored in writable %target : (tensor<?x{{C}}xi32>, {view}) -> ()",
        ]


def random_pair(generator):
    def usually(usual, *others):
        return usual if generator.random() < 0.8 else generator.choice(others)

    def load(argument, start, end):
        return Load(
            argument,
            start,
            end,
            usually("%rows_n", "%rows_m", "%fewest", "%all", "%n"),
            usually("%pad1", "%pad2", None),
            usually(None, "%n_short", "%m_short"),
        )

    kernel = Kernel(
        load("%a", 0, usually(2, 1, 3)),
        load("%b", usually(2, 1, 3), 4),
        stored_rows=generator.choice(["%rows_n", "%rows_n", "%fewest", "%rows_m", "%all"]),
        use=generator.choice(list(USES)),
        loop=generator.choice([None, None, "stores", "sums"]),
    )
    source = usually(kernel.source, kernel.source, replace(kernel.source, rows="%n"))
    writes = [source.copy("%both"), kernel.dest.copy("%both")][:: usually(1, -1)]
    for each in (kernel.source, kernel.dest):
        if generator.random() < 0.4:
            writes.insert(usually(0, 1, 2), each.fill("%both"))
    return kernel.unmerged(), kernel.merged(*writes, hoists=usually(False, True))
