"""Random functions on memrefs with nested loops and branches, and small edits to them."""

import re

BUFFER, TILE = "memref<4xi32>", "tensor<4xi32>"
PART = "memref<?xi32, strided<[1]>>"
HEAD = f"""func.func @f(%a: {BUFFER}, %b: {BUFFER}, %n: index, %m: index) {{
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c3 = arith.constant 3 : index
%one = arith.constant 1 : i32
%two = arith.constant 2 : i32
%p = memref.alloc() : {BUFFER}
%q = memref.alloc() : {BUFFER}
linalg.fill ins(%one : i32) outs(%p : {BUFFER})
%t = bufferization.to_tensor %a : {BUFFER}"""
TWINS = [("%c0", "%c1", "%c3", "%n", "%m"), ("%one", "%two"), ("%a", "%b", "%p", "%q")]


class Writer:
    def __init__(self, rng):
        self.rng, self.lines = rng, []

    def emit(self, text):
        name = f"%v{len(self.lines)}"
        self.lines.append(text.replace("$", name))
        return name

    def block(self, indices, numbers, tiles, depth):
        """Gives the last tensor that it computes."""
        indices, numbers, tiles = list(indices), list(numbers), list(tiles)
        for _ in range(self.rng.randint(2, 4) + 2 * (depth == 2)):
            self.statement(indices, numbers, tiles, depth)
        return tiles[-1]

    def statement(self, indices, numbers, tiles, depth):
        pick, emit = self.rng.choice, self.emit
        i, x, t, buffer = pick(indices), pick(numbers[-3:]), pick(tiles[-2:]), pick(TWINS[2])
        at = emit(f"$ = arith.minui {i}, %c3 : index")
        match self.rng.randrange(12 if depth else 8):
            case 0:
                numbers.append(emit(f"$ = memref.load {buffer}[{at}] : {BUFFER}"))
            case 1:
                emit(f"memref.store {x}, {buffer}[{at}] : {BUFFER}")
            case 2:
                part = emit(
                    f"$ = memref.subview {buffer}[0] [{pick([at, at, i])}] [1] : {BUFFER} to {PART}"
                )
                emit(f"linalg.fill ins({x} : i32) outs({part} : {PART})")
            case 3:
                tiles.append(emit(f"$ = bufferization.to_tensor {buffer} : {BUFFER}"))
            case 4:
                tiles.append(emit(f"$ = arith.addi {t}, {pick(tiles)} : {TILE}"))
            case 5:
                tiles.append(emit(f"$ = tensor.insert {x} into {t}[{at}] : {TILE}"))
            case 6:
                numbers.append(emit(f"$ = tensor.extract {t}[{at}] : {TILE}"))
                emit(f"memref.store {numbers[-1]}, %b[%c1] : {BUFFER}")
            case 7:
                emit(
                    f"bufferization.materialize_in_destination {t} in writable {buffer} : ({TILE}, {BUFFER}) -> ()"
                )
            case 8:
                test = emit(f"$ = arith.cmpi slt, {i}, {pick(indices)} : index")
                result = emit(f"$ = scf.if {test} -> ({TILE}) {{")
                for end in ("} else {", "}"):
                    emit(
                        f"scf.yield {self.block(indices, numbers, tiles, depth - 1)} : {TILE}\n{end}"
                    )
                tiles.append(result)
            case 9 | 10:
                loop = emit(
                    f"$ = scf.for $i = {pick(['%c0', '%c1'])} to {i} step %c1 iter_args($t = {t}) -> ({TILE}) {{"
                )
                last = self.block([*indices, f"{loop}i"], numbers, [*tiles, f"{loop}t"], depth - 1)
                emit(f"scf.yield {last} : {TILE}\n}}")
                tiles.append(loop)
            case _:
                types = f"index, {TILE}"
                loop = emit(
                    f"$:2 = scf.while ($j = %c0, $u = {t}) : ({types}) -> ({types}) {{\n"
                    f"$c = arith.cmpi slt, $j, {i} : index\nscf.condition($c) $j, $u : {types}\n"
                    f"}} do {{\n^bb0($i: index, $t: {TILE}):"
                )
                last = self.block([*indices, f"{loop}i"], numbers, [*tiles, f"{loop}t"], depth - 1)
                emit(f"$ = arith.addi {loop}i, %c1 : index\nscf.yield $, {last} : {types}\n}}")
                tiles.append(f"{loop}#1")


def random_pair(rng):
    """A function, and the same with one write dropped or one operand replaced."""
    writer = Writer(rng)
    last = writer.block(TWINS[0], TWINS[1], ["%t"], depth=2)
    writer.emit(f"$ = tensor.extract {last}[%c0] : {TILE}\nmemref.store $, %b[%c0] : {BUFFER}")
    before, after = writer.lines, list(writer.lines)
    while after == before:
        n = rng.randrange(len(after))
        twins = rng.choice(TWINS)
        if after[n].startswith(("linalg", "memref", "bufferization")) and rng.random() < 0.3:
            del after[n]
        elif "scf.yield" not in after[n]:
            after[n] = re.sub(rf"({'|'.join(twins)})\b", rng.choice(twins), after[n], count=1)
    return ["\n".join([HEAD, *lines, "return", "}"]) for lines in (before, after)]
