"""Logs of a function that stores one constant, and what a report says of them."""


def module(constant):
    return (
        'module attributes {"ttg.num-warps" = 1 : i32} {\n  tt.func public @f(%p: !tt.ptr<i32>) {\n'
        f"    %c = arith.constant {constant} : i32\n    tt.store %p, %c : !tt.ptr<i32>\n    tt.return\n  }}\n}}\n"
    )


def dump(when, name, constant):
    return f"// -----// IR Dump {when} Pass ({name}) ('builtin.module' operation) //----- //\n{module(constant)}\n"


def blamed(report):
    return [(finding["verdict"], finding["pass"]) for finding in report["findings"]]


def runs(report):
    return [(run["name"], run["values"]) for run in report["passes"]]


LLVM_STAGE = ("tritongpu-combine-tensor-select-and-if", "tritongpu-allocate-warp-groups")


def under(when, name, text):
    return dump(when, name, 0).replace(module(0), text)


def located(name, constant, line=1):
    place = f'#loc = loc("k.py":{line}:1)\n'
    return under("Before", name, module(constant).replace(": i32\n", ": i32 loc(#loc)\n") + place)


def reasons(report):
    return {run["name"]: run["reason"] for run in report["passes"] if run["reason"]}
