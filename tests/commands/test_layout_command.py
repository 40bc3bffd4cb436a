import json
import random

import pytest
from gluon_cases import LAYOUTS

from verifier.encodings import short_spelling
from verifier.grammar import parse_attribute
from verifier.tools.hunt.generators.ttgir import layouts as random_layouts

BLOCKED = "#ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 8], warpsPerCTA = [2, 2], order = [1, 0]}>"
TILE = f"tensor<8x64xf32, {BLOCKED}>"
BASES = {
    "register": [[0, 1], [0, 2]],
    "lane": [[0, 4], [0, 8], [0, 16], [1, 0], [2, 0]],
    "warp": [[0, 32], [4, 0]],
    "block": [],
}


@pytest.fixture
def answers(layoutcheck):
    def run(*arguments, stdin=None, exit_code=0):
        result = layoutcheck("layout", "--format", "json", *arguments, stdin=stdin)
        assert result.exit_code == exit_code, result.output
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run


def test_the_text_has_bases_and_pictures(layoutcheck):
    words = " ".join(layoutcheck("layout", TILE).stdout.split())
    assert "4 warps x 32 lanes x 4 registers; each element is held once" in words
    assert "warp [0,32] [4,0]" in words
    assert "0 W0 W1 1 W2 W3 each cell is 4x32 elements" in words
    assert "1 T8:0 T8:1 T8:2 T8:3 T9:0" in words


@pytest.mark.parametrize(
    "text",
    [
        TILE,
        TILE.replace(", ", ",\n  "),
        f"#b = {BLOCKED} tensor<8x64xf32, #b>",
        f"// pasted\r\n#loc = loc(unknown)\r\n#b = {BLOCKED}\r\n#c = #b\r\n\r\ntensor<8x64xf32, #c> // here",
        f"#b = {BLOCKED}\n  %y = arith.addf %x, %x : tensor<8x64xf32, #b> loc(#loc3)",
        f"!tile = {TILE}\n!tile",
    ],
)
def test_a_pasted_argument_reads_like_a_clean_one(answers, text):
    assert [answer["bases"] for answer in answers(text)] == [BASES]


def test_each_line_of_standard_input_gets_one_answer(answers):
    wrapped = BLOCKED.replace("], ", "],\n  ")
    lines = f"\ufeff#b = {wrapped}\n\ntensor<8x64xf32, #b>\ntensor<8x\n#c = #ttg.blocked<{{\ntensor<8xf32, #c>\ntensor<8xf32>\n{TILE}"
    first, cut, undefined, bare, last = answers("-", stdin=lines.replace("\n", "\r\n"), exit_code=2)
    assert first["bases"] == last["bases"] == BASES
    assert list(cut) == list(bare) == ["error"]
    assert "#c" in undefined["error"]


def test_a_second_dump_does_not_inherit_aliases(answers):
    lines = f"#a = {BLOCKED}\n#b = #a\n#a = {BLOCKED.replace('[1, 4]', '[1, 2]')}\ntensor<8x64xf32, #a>\ntensor<8x64xf32, #b>"
    new, stale = answers("-", stdin=lines, exit_code=2)
    assert new["bases"]["register"] == [[0, 1], [0, 32]]
    assert "#b" in stale["error"]


def test_aliases_come_from_a_module(answers, corpus):
    (answer,) = answers(
        "tensor<64xf32, #dst>", "--aliases", corpus / "views/reshape-flatten-ok.ttgir"
    )
    assert answer["bases"]["register"] == [[32]]


def test_one_element_of_a_large_tensor(answers, layoutcheck):
    large = f"tensor<16777216x32xf32, {BLOCKED}>"
    (answer,) = answers(large, "--element", "[1000, 17]")
    assert answer["holders"] == [
        {"register": 501, "lane": 4, "warp": warp, "block": 0} for warp in (0, 1)
    ]
    assert answers(large, "--at", "lane=4,register=501") == [answer]
    assert "[T4:501]" in layoutcheck("layout", large, "--element", "1000,17").stdout


def test_an_element_of_shared_memory_has_an_address(answers):
    memdesc = "!ttg.memdesc<8x8xf16, #ttg.padded_shared<[16:+4] {order = [1, 0], shape = [8, 8]}>, #ttg.shared_memory>"
    (answer,) = answers(memdesc, "--element", "4,3")
    assert (answer["byte_address"], answer["padding"]) == (86, [[16, 4]])


def test_an_inferred_encoding_is_printed_on_one_line_with_its_proof(layoutcheck):
    lines = layoutcheck(
        "layout", TILE, "--reshape", "8x2x32", env={"COLUMNS": "40"}
    ).stdout.splitlines()
    assert (
        "#ttg.blocked<{sizePerThread = [1, 1, 4], threadsPerWarp = [4, 1, 8], warpsPerCTA = [2, 2, 1], order = [2, 1, 0]}>"
        in lines
    )
    assert any(line.startswith("proved: ") for line in lines)


@pytest.mark.parametrize(
    ("per_thread", "flags", "kept"),
    [(4, ["--allow-reorder"], True), (4, [], False), (8, ["--allow-reorder"], False)],
)
def test_a_hint_is_kept_only_if_it_may_reorder_and_is_free(answers, per_thread, flags, kept):
    hint = f"#ttg.blocked<{{sizePerThread = [{per_thread}], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}}>"
    reshape = answers(TILE, "--reshape", "512", "--hint", hint, *flags)[0]["reshape"]
    assert (reshape["encoding"] == hint, reshape["is_hint"], reshape["verdict"]) == (
        kept,
        kept,
        "proved",
    )


@pytest.mark.parametrize(
    ("arguments", "exit_code", "words"),
    [
        ([""], 2, "no type"),
        ([BLOCKED], 2, "expected a type"),
        (["f32"], 2, "only a tensor"),
        (["tensor<8xf32, #acme.tiled<{}>>"], 3, "not a known encoding"),
        ([TILE, "--element", "8,0"], 2, "has no element"),
        ([TILE, "--element", "1"], 2, "has no element"),
        ([TILE, "--element", "-1,0"], 2, "one number for each"),
        ([TILE, "--at", "warp=4"], 2, "no warp 4"),
        ([TILE, "--at", "thread=4"], 2, "no thread"),
        ([TILE, "--reshape", "16x16"], 2, "512 elements into 256"),
        ([TILE, "--reshape", "512", "--hint", BLOCKED], 2, "the hint"),
        ([TILE, "--hint", BLOCKED], 2, "need --reshape"),
        ([TILE, "--aliases", "missing.ttgir"], 2, "missing.ttgir"),
    ],
)
def test_a_bad_question_gets_a_reason(layoutcheck, arguments, exit_code, words):
    result = layoutcheck("layout", *arguments)
    assert result.exit_code == exit_code
    assert words in " ".join(result.stderr.split())


SHORT = "blocked<[1,4], [4,8], [2,2], order=[1,0]>"
GLUON = "gl.BlockedLayout([1, 4], [4, 8], [2, 2], [1, 0])"


@pytest.mark.parametrize(
    "text",
    [
        f"tensor<8x64xf32, {SHORT}>",
        f"8x64 in {SHORT}",
        f"  E1 = {SHORT}\n  E2 = slice<dim=0, E1>\n  E1 = {SHORT}\ntensor<8x64xf32, E1>",
        f"tensor<8x64xf32, {GLUON}>",
        f"rows: gl.constexpr = {GLUON}\n8x64xf16 in rows",
        "rows = BlockedLayout(\n  size_per_thread=(1, 4), threads_per_warp=[4, 8],\n"
        "  warps_per_cta=[2, 2], order=[1, 0], ctas_per_cga=None, cga_layout=[],\n)\n8x64 in rows",
    ],
)
def test_short_and_gluon_spellings_read_like_mlir(answers, text):
    assert [answer["bases"] for answer in answers(text) + answers("-", stdin=text)] == [BASES] * 2


def test_the_short_spelling_of_any_encoding_has_its_layout(answers):
    rng = random.Random(5)
    types = [random_layouts.distributed(rng).tensor for _ in range(60)]
    types += [random_layouts.shared(rng)[0] for _ in range(40)]
    encodings = [parse_attribute(type_).encoding for type_ in types]
    short = [
        str(parse_attribute(type_)).replace(str(encoding), short_spelling(encoding))
        for type_, encoding in zip(types, encodings, strict=True)
    ]
    assert not any("<{" in text for text in short)
    assert answers("-", stdin="\n".join(short)) == answers("-", stdin="\n".join(types))


@pytest.mark.parametrize(("gluon", "shape"), LAYOUTS)
def test_what_layout_prints_of_a_gluon_layout_can_be_given_back(layoutcheck, answers, gluon, shape):
    text = f"{'x'.join(map(str, shape))} in {gluon}"
    printed = layoutcheck("layout", text, env={"COLUMNS": "500"}).stdout.partition("\n")[0]
    assert answers(printed) == answers(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "8 in gl.BlockedLayout([1], [32], [gl.num_warps()], [0])",
            "gl.num_warps() is not a literal",
        ),
        ("8 in gl.BlockedLayout([1], [32], [1], [0], size=3)", "and not size"),
        ("8 in gl.BlockedLayout([1] [32] 1)", "not a call in Python's syntax"),
        ("8 in gl.AutoLayout()", "AutoLayout gives no layout"),
        ("8 in blocked<[1], [32], [1], order=[0]", "never closed"),
        ("8 in " + "slice<dim=0, " * 200 + ">" * 200, "nested more than"),
        (GLUON, "write 16x16 in ENCODING"),
    ],
)
def test_a_bad_spelling_gets_a_reason(layoutcheck, text, words):
    result = layoutcheck("layout", text)
    assert result.exit_code == 2
    assert words in " ".join(result.stderr.split())


@pytest.mark.parametrize(
    "shape", ["tensor<8x64xbf16>", "tensor<8x64x!tt.ptr<f16>>", "8x64x!tt.ptr<f16>"]
)
def test_a_type_may_stand_before_its_encoding_as_explain_prints_both(layoutcheck, shape):
    given, plain = (layoutcheck("layout", f"{each} in {SHORT}") for each in (shape, "8x64"))
    assert (given.exit_code, given.stdout) == (0, plain.stdout)


def test_aliases_come_from_a_logs_last_snapshot_or_from_the_one_at_a_line(layoutcheck, tmp_path):
    def dump(name, encoding):
        header = f"// -----// IR Dump Before Pass: {name} ('builtin.module' operation) //----- //"
        return f"{header}\n#b = {encoding}\n#c = {BLOCKED}\nmodule {{\n}}\n"

    def asked(alias, place=""):
        arguments = f"tensor<8x64xf32, {alias}>", "--aliases", f"{log}{place}"
        return layoutcheck("layout", *arguments, env={"COLUMNS": "500"})

    log, narrow = tmp_path / "k.log", BLOCKED.replace("[1, 4]", "[1, 2]")
    log.write_text(dump("inline", narrow) + dump("cse", BLOCKED))
    assert SHORT in asked("#b").stdout
    assert "the snapshot on line 7" in asked("#b").stderr
    assert "blocked<[1,2]" in asked("#b", ":4").stdout
    assert "no module on line 99" in asked("#b", ":99").stderr
    log.write_text(log.read_text() + dump("inline", narrow))
    assert SHORT in asked("#c").stdout
    assert "#b differs between the modules on lines 7 and 12" in asked("#b").stderr
