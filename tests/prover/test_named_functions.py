"""A library call runs the module's own function of that name, if there is one."""

EXTERNAL = '%r = tt.extern_elementwise %a {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32'
CALL = "%zero = arith.constant 0.0 : f32\n%unused = tt.call @NAME(%zero) : (f32) -> f32"


def module(name, body="", call=""):
    def function(head, lines):
        return f"tt.func {head}(%a: f32) -> f32 {{\n{lines}\ntt.return %r : f32\n}}\n"

    own = function("private @NAME", body) if body else ""
    kernel = function("public @f", f"{call}\n{EXTERNAL}")
    return f"module {{\n{own}{kernel}}}\n".replace("NAME", name)


NEGATES, DOUBLES = "%r = arith.negf %a : f32", "%r = arith.addf %a, %a : f32"


def test_a_new_function_may_not_take_the_name(verify_pair):
    assert verify_pair(module(""), module("helper", NEGATES))["verdict"] == "proved"
    assert verify_pair(module(""), module("__nv_expf", NEGATES))["verdict"] == "unknown"


def test_a_function_of_that_name_is_compared_on_all_arguments(verify_pair):
    def verdict(name):
        return verify_pair(module(name, NEGATES, CALL), module(name, DOUBLES, CALL))["verdict"]

    assert verdict("helper") == "proved"
    assert verdict("__nv_expf") in ("unknown", "refuted")
