"""Wrong IR that differs only in what a proof may be tempted to ignore."""

import pytest
from value_samples import KEPT, LOOP, kernel, log

LOAD = "%r = tt.load %ps {} : $P"
DOT = (
    "%a = arith.constant dense<1.5> : tensor<8x8xf8E5M2>  %z = arith.constant dense<0.0> : tensor<8x8xf32>"
    "  %d = tt.dot %a, %a, %z ATTRIBUTES : tensor<8x8xf8E5M2> * tensor<8x8xf8E5M2> -> tensor<8x8xf32>"
    f'  tt.print "d" {{hex = false}} : %d : tensor<8x8xf32>  {KEPT}'
)
PARTITION = (
    "ttg.warp_specialize() default { ttg.warp_yield } partition0() num_warps(WARPS) {"
    f' %w = ttg.warp_id  tt.print "w" {{hex = false}} : %w : i32  ttg.warp_return }} : () -> ()  {KEPT}'
)
REWRITES = {
    "store-that-says-pure": (
        f"{LOOP} : i32 {{ tt.store %ps, %i {{pure = true}} : $P }}  {KEPT}",
        KEPT,
    ),
    "cv-keyword": (LOAD.format("cacheModifier = cv"), LOAD.format("")),
    "cv-number": (LOAD.format("{cache = 7 : i32}"), LOAD.format("")),
    "cv-policy": (
        LOAD.format("{cachePolicy = #tt.cache_policy<cache_modifier = cv>}"),
        LOAD.format(""),
    ),
    "attribute-on-poison": ("%r = ub.poison {frozen} : $I", KEPT),
    "attribute-on-assume": (
        "llvm.intr.assume %c {unless} : i1  %r = arith.minsi %ns, %ms : $I",
        "%r = arith.addi %ns, %zeros : $I",
    ),
    "constant-that-wraps": (
        "%r = arith.constant dense<1> : $I",
        "%r = arith.constant dense<4294967297> : $I",
    ),
    "imprecise-accumulator": (
        DOT.replace("ATTRIBUTES", ""),
        DOT.replace("ATTRIBUTES", "{maxNumImpreciseAcc = 64 : i32}"),
    ),
    "partition-size": (PARTITION.replace("WARPS", "1"), PARTITION.replace("WARPS", "4")),
}


@pytest.mark.parametrize("name", REWRITES)
def test_the_change_is_not_proved_though_the_before_equals_itself(verify_pair, name):
    before, after = map(kernel, REWRITES[name])
    assert verify_pair(before, before)["verdict"] == "proved"
    assert verify_pair(before, after)["verdict"] in ("refuted", "unknown")


def test_other_cache_modifiers_are_hints(verify_pair):
    before, after = (kernel(LOAD.format(words)) for words in ("cacheModifier = cg", ""))
    assert verify_pair(before, after)["verdict"] == "proved"


def test_the_number_of_warps_may_be_stated_but_not_changed(verify_pair):
    stated = kernel(KEPT)
    assert (
        verify_pair(stated.replace('"ttg.num-warps" = 1 : i32', ""), stated)["verdict"] == "proved"
    )
    assert verify_pair(stated, stated.replace('warps" = 1', 'warps" = 4'))["verdict"] == "unknown"


def test_a_region_on_an_op_that_has_none_is_an_error(verify_pair):
    hidden = '%r = "arith.addi"(%x, %zeros) ({ tt.store %ps, %i : $P }) : ($I, $I) -> $I'
    (finding,) = verify_pair(kernel(KEPT), kernel(hidden))["findings"]
    assert (finding["verdict"], finding["message"]) == ("error", "this arith.addi has 1 regions")


WRONG = "%r = arith.addi %x, %ones : $I"


def test_a_layout_pass_is_compared_even_without_layouts(verify_text):
    text = log("tritongpu-coalesce", KEPT, WRONG).replace(
        ' attributes {"ttg.num-warps" = 1 : i32}', ""
    )
    assert verify_text(text)["verdict"] == "refuted"


def test_a_sanitizer_is_not_let_through_in_strict_mode(verify_text):
    assert (
        verify_text(log("tritoninstrument-fp-sanitizer", KEPT, WRONG), "--strict")["verdict"]
        == "unknown"
    )
