"""Random kernels of index arithmetic, each with a model in plain Python of the vectors it loads."""

from random import Random

SIZE = 16
ENCODING = (
    "#ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>"
)
INTEGERS, BITS, POINTERS = (
    f"tensor<{SIZE}x{each}, {ENCODING}>" for each in ("i32", "i1", "!tt.ptr<f32>")
)


def wrap(number):
    return (number + 2**31) % 2**32 - 2**31


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPS = {
    "addi": lambda a, b: a + b,
    "subi": lambda a, b: a - b,
    "muli": lambda a, b: a * b,
    "divsi": quotient,
    "remsi": lambda a, b: a - quotient(a, b) * b,
    "divui": lambda a, b: a % 2**32 // (b % 2**32),
    "remui": lambda a, b: a % 2**32 % (b % 2**32),
    "minsi": min,
    "maxsi": max,
    "andi": lambda a, b: a & b,
    "xori": lambda a, b: a ^ b,
}
TESTS = {
    "slt": int.__lt__,
    "sle": int.__le__,
    "sge": int.__ge__,
    "sgt": int.__gt__,
    "ne": int.__ne__,
}


class IndexProgram:
    """A loop that loads through carried pointers and offsets, with `scf.for` or with branches.

    A value is its name and a function from the inputs and the loop's state to its elements.
    """

    def __init__(self, seed):
        self.random, self.lines, self.count = Random(seed), [], 0
        self.uniforms = [self.splat(name) for name in ("a", "b", "start")]
        self.may_be_zero = [self.uniforms[-1][0]]
        indices = self.emit(f"tt.make_range {{end = {SIZE} : i32, start = 0 : i32}} : {INTEGERS}")
        self.runs = [(indices, lambda env: list(range(SIZE)))]
        self.first = self.run()
        before, self.lines = self.lines, []
        self.uniforms.append(self.splat("k"))
        self.may_be_zero.append(self.uniforms[-1][0])
        self.runs.append(("%carried", lambda env: env["carried"]))
        self.offsets, self.next, self.move = self.run(), self.run(), self.uniform()
        self.mask = self.test() if self.random.random() < 0.5 else None
        self.text = self.module("\n".join(before), "\n".join(self.lines))

    def emit(self, text):
        self.count += 1
        self.lines.append(f"%v{self.count} = {text}")
        return f"%v{self.count}"

    def splat(self, name):
        return self.emit(f"tt.splat %{name} : i32 -> {INTEGERS}"), lambda env: [env[name]] * SIZE

    def uniform(self):
        if self.random.random() < 0.5:
            return self.random.choice(self.uniforms)
        number = self.random.choice([4, 4, 8, 8, 16, 12, -8, 1, 3, 7, 2**30])
        return self.emit(
            f"arith.constant dense<{number}> : {INTEGERS}"
        ), lambda env: [number] * SIZE

    def apply(self, name, x, y):
        if name.startswith(("div", "rem")) and y[0] in self.may_be_zero:
            y = self.uniforms[0]
        text = self.emit(f"arith.{name} {x[0]}, {y[0]} : {INTEGERS}")
        return text, lambda env: [
            wrap(OPS[name](a, b)) for a, b in zip(x[1](env), y[1](env), strict=True)
        ]

    def test(self):
        name, x, y = self.random.choice(["slt", "sge", *TESTS]), self.run(1), self.uniform()
        text = self.emit(f"arith.cmpi {name}, {x[0]}, {y[0]} : {INTEGERS}")
        return text, lambda env: list(map(TESTS[name], x[1](env), y[1](env)))

    def run(self, depth=2):
        """A value that is often, but not always, consecutive in groups of four."""
        roll, pick = self.random.random(), self.random.choice
        if depth == 0 or roll < 0.15:
            return pick(self.runs)
        x = self.run(depth - 1)
        if roll < 0.6:
            return self.apply(
                pick(["addi", "subi", "remsi", "remsi", "remui", "xori"]), x, self.uniform()
            )
        if roll < 0.7:
            rows = self.apply(pick(["divsi", "divui", "andi"]), self.run(depth - 1), self.uniform())
            return self.apply("addi", x, self.apply("muli", rows, self.uniform()))
        y = self.run(depth - 1)
        if roll < 0.8:
            return self.apply(pick(["minsi", "maxsi"]), x, pick([y, self.uniform()]))
        if roll < 0.87:
            call = f"tt.call @shifted({x[0]}, %a) : ({INTEGERS}, i32) -> {INTEGERS}"
            return self.emit(call), lambda env: [wrap(each + env["a"]) for each in x[1](env)]
        if roll < 0.93:
            arms = [f"{{\nscf.yield {arm[0]} : {INTEGERS}\n}}" for arm in (x, y)]
            text = self.emit(f"scf.if %is_less -> ({INTEGERS}) {arms[0]} else {arms[1]}")
            return text, lambda env: (x if env["b"] < env["a"] else y)[1](env)
        test = self.test()
        text = self.emit(f"arith.select {test[0]}, {x[0]}, {y[0]} : {BITS}, {INTEGERS}")
        return text, lambda env: [
            a if c else b for c, a, b in zip(test[1](env), x[1](env), y[1](env), strict=True)
        ]

    def module(self, before, body):
        body += f"""
            %at = tt.addptr %pointers, {self.offsets[0]} : {POINTERS}, {INTEGERS}
            %loaded = tt.load %at{f", {self.mask[0]}" if self.mask else ""} : {POINTERS}
            %moved = tt.addptr %pointers, {self.move[0]} : {POINTERS}, {INTEGERS}"""
        types = f"{INTEGERS}, {POINTERS}"
        loop = f"""
            %end:2 = scf.for %k = %c0 to %c12 step %c4 iter_args(%carried = {self.first[0]}, %pointers = %base) -> ({types}) : i32 {{
              {body}
              scf.yield {self.next[0]}, %moved : {types}
            }}"""
        if self.random.random() < 0.4:
            loop = f"""
            cf.br ^head(%c0, {self.first[0]}, %base : i32, {types})
          ^head(%k: i32, %carried: {INTEGERS}, %pointers: {POINTERS}):
            %goes_on = arith.cmpi slt, %k, %c12 : i32
            cf.cond_br %goes_on, ^body, ^exit
          ^body:
            {body}
            %k1 = arith.addi %k, %c4 : i32
            cf.br ^head(%k1, {self.next[0]}, %moved : i32, {types})
          ^exit:"""
        return f"""module {{
          tt.func private @shifted(%x: {INTEGERS}, %by: i32) -> {INTEGERS} {{
            %wide = tt.splat %by : i32 -> {INTEGERS}
            %sum = arith.addi %x, %wide : {INTEGERS}
            tt.return %sum : {INTEGERS}
          }}
          tt.func public @k(%p: !tt.ptr<f32> {{tt.divisibility = 16 : i32}}, %a: i32 {{tt.divisibility = 16 : i32}}, %b: i32 {{tt.divisibility = 4 : i32}}) {{
            %c0 = arith.constant 0 : i32
            %c4 = arith.constant 4 : i32
            %c12 = arith.constant 12 : i32
            %pid = tt.get_program_id x : i32
            %start = arith.muli %pid, %c12 : i32
            %is_less = arith.cmpi slt, %b, %a : i32
            %base = tt.splat %p : !tt.ptr<f32> -> {POINTERS}
            {before}
            {loop}
            tt.return
          }}
        }}"""

    def is_wrong(self, a, b, program):
        """Whether a vector of four is wrong on this input. A division by zero ends the run."""
        env, distance = {"a": a, "b": b, "start": wrap(12 * program)}, 0
        try:
            env["carried"] = self.first[1](env)
            for env["k"] in (0, 4, 8):
                at = [distance + offset for offset in self.offsets[1](env)]
                mask = self.mask[1](env) if self.mask else [True] * SIZE
                for n in range(0, SIZE, 4):
                    is_vector = at[n] % 4 == 0 and at[n : n + 4] == list(range(at[n], at[n] + 4))
                    if len(set(mask[n : n + 4])) > 1 or (mask[n] and not is_vector):
                        return True
                distance += self.move[1](env)[0]
                env["carried"] = self.next[1](env)
        except ZeroDivisionError:
            pass
        return False
