"""The HTML report, in headless Chromium."""

import gzip
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from project import ROOT
from report_samples import (
    BAD_LOG,
    BAD_RESHAPE,
    GOOD,
    GOOD_RESHAPE,
    PASS,
    log,
    module,
    report_full_of,
    report_of_configs,
)

from verifier import api
from verifier.core.findings import Cell, Grid

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("LAYOUTCHECK_CHROMIUM") or shutil.which("chromium")
    if not path:
        pytest.skip("chromium is not on PATH, and LAYOUTCHECK_CHROMIUM is not set")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report. The page must load nothing, and raise or log nothing."""
    page = browser.new_page(offline=True)
    trouble = []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request))

    def open_(report, width=1280):
        """`report` may be the path of a page."""
        page.set_viewport_size({"width": width, "height": 1400})
        path = report if isinstance(report, Path) else tmp_path / "report.html"
        if path is not report:
            path.write_text(api.render(report, "html"))
        page.goto(path.as_uri())
        expect(page.locator("details[open]:not([data-state=drawn])")).to_have_count(0)
        return page

    yield open_
    page.close()
    assert not trouble


def test_the_snapshots_are_lined_up_with_the_fault_marked(opened):
    filler = [f"%c{n} = arith.constant {n} : i32" for n in range(30)]
    page = opened(api.verify_text(log(module(*filler, GOOD_RESHAPE), module(*filler, BAD_RESHAPE))))
    before, after = page.locator(".row:has(.marked) code").all_inner_texts()
    assert (before.strip(), after.strip()) == (GOOD_RESHAPE, BAD_RESHAPE)
    expect(page.locator(".marked mark")).to_have_text("tt.reshape")
    expect(page.get_by_text("%c5 =")).to_have_count(0)
    page.get_by_role("button", name="more lines").first.click()
    expect(page.get_by_text("%c5 =")).to_have_count(2)


def test_a_cell_of_the_timeline_opens_its_own_finding(opened):
    page = opened(api.verify_text(BAD_LOG * 5))
    cell = page.locator(".strip .refuted").nth(4)
    cell.hover()
    expect(page.locator("#timeline .readout")).to_have_text(f"{PASS}: refuted")
    expect(page.locator("#finding-4 canvas")).to_have_count(0)
    cell.click()
    expect(page.locator("#finding-4 canvas")).to_have_count(2)


def test_a_grid_names_the_witness_and_the_owner_under_the_pointer(opened):
    figure = opened(api.verify_text(BAD_LOG)).locator("figure").first
    expect(figure.locator(".readout")).to_contain_text("witness [")
    box = figure.locator("canvas").bounding_box()
    figure.locator("canvas").hover(
        position={"x": box["width"] * 3.6 / 8, "y": box["height"] * 5.7 / 8}
    )
    expect(figure.locator(".readout")).to_have_text("[5, 3]: block 0, warp 0, lane 11, register 1")


def test_hundreds_of_findings_with_large_tiles_make_a_small_page(opened):
    report = api.verify_text(BAD_LOG)
    rows = tuple(tuple(Cell("T", x, f"at {y} {x}") for x in range(128)) for y in range(128))
    finding = replace(report.findings[0], grids=(Grid("tile", rows, marked=(100, 7)),))
    page = opened(replace(report, findings=[finding] * 300))
    assert len(page.content()) < 2**20
    expect(page.locator("canvas")).to_have_count(3)
    page.locator("#finding-299 summary").click()
    expect(page.locator("#finding-299 .readout")).to_have_text("witness [100, 7]: at 100 7")


def test_the_page_and_its_grids_follow_the_colour_scheme(opened):
    page = opened(api.verify_text(BAD_LOG))
    paper = "getComputedStyle(document.body).backgroundColor"
    red = "document.querySelector('canvas').getContext('2d').getImageData(14, 52, 1, 1).data[0]"
    assert page.evaluate(paper) == "rgb(255, 255, 255)"
    assert page.evaluate(red) > 150
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(paper) == "rgb(15, 19, 24)"
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert page.evaluate(red) < 150


def test_text_from_the_ir_stays_text(opened):
    text = "\"'></script></pre><img src=x onerror=alert(1)><!-- &amp; é"
    page = opened(report_full_of(text))
    expect(page.locator("img")).to_have_count(0)
    for selector in ("summary", ".excerpt", "figcaption", ".side code", ".strip", "#summary"):
        expect(page.locator(selector).first).to_contain_text(text)
    for selector in ("td", ".notes", "#uncovered", "select[name=pass]"):
        expect(page.locator(selector).first).to_contain_text(text)
    page.get_by_label("Kernel").select_option(text)
    expect(page.locator("#finding-0")).to_be_visible()


def test_a_line_that_reads_the_same_is_changed_if_its_alias_is(opened):
    after = GOOD.replace("sizePerThread = [1],", "sizePerThread = [2],")
    row = opened(api.verify_text(log(GOOD, after))).locator(".row.changed:has(.marked)")
    assert row.locator(".before code").inner_text().strip() == GOOD_RESHAPE
    expect(row.locator(".after small")).to_contain_text(
        "blocked<[1], [32], [1], order=[0]> becomes"
    )


def test_a_long_snapshot_is_cut_on_both_sides_alike_and_says_so(opened):
    filler = [f"%c{n} = arith.constant {n} : i32" for n in range(6000)]
    before, after = module(*filler, GOOD_RESHAPE), module(*filler[2500:], BAD_RESHAPE)
    page = opened(api.verify_text(log(before, after)))
    expect(page.locator(".row:has(.marked) .before")).to_contain_text(GOOD_RESHAPE)
    expect(page.locator(".row.cut")).to_have_text("4200 lines are cut here; the input has them")


def test_every_finding_has_a_link_that_opens_it_in_a_new_page_and_in_an_open_one(opened):
    page = opened(api.verify_text(BAD_LOG * 7))
    page.locator("#finding-6 .link").click()
    expect(page.locator("#finding-6 canvas")).to_have_count(2)
    page.locator("#finding-6 .tag").click()
    expect(page.locator("#finding-6 .excerpts")).to_be_hidden()
    page.locator("#finding-6 .link").click()
    expect(page.locator("#finding-6 .excerpts")).to_be_visible()
    page.get_by_label("File").fill("no such file")
    page.evaluate("location.hash = 'finding-4'")
    expect(page.locator("#finding-4 .excerpts")).to_be_in_viewport()
    page.reload()
    expect(page.locator("#finding-4 .excerpts")).to_be_in_viewport()
    expect(page.locator("#finding-6 .excerpts")).to_be_hidden()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The report of four logs: right, not covered, crashed, and refuted."""
    logs = tmp_path_factory.mktemp("a-folder-with-a-long-name") / "configs"
    logs.mkdir()
    texts = {
        "fine": log(GOOD, GOOD),
        "open": log(GOOD, module('"acme.op"() : () -> ()'), "acme-pass"),
        "crash": log(GOOD, GOOD) + "python: Ops.cpp:9: Assertion `rank' failed.\n",
        "wrong": BAD_LOG,
    }
    for number, (kernel, text) in enumerate(texts.items()):
        path = logs / f"{'all-share-this-start-' * 3}{number}.log"
        path.write_text(text.replace("@kernel", f"@{kernel}"))
    return api.verify([logs])


def test_a_crashed_compile_ends_in_its_finding_and_comes_before_the_right_ones(opened, folder):
    page = opened(folder)
    expect(page.locator(".strip b")).to_have_text(["wrong", "crash", "open", "fine"])
    page.locator(".strip").nth(1).locator(".run.unknown:last-child").click()
    expect(page.locator("details:target summary")).to_contain_text("the compile failed")


def test_paths_keep_the_end_that_tells_them_apart(opened, folder):
    path = opened(folder).locator(".strip small").first
    expect(path).to_have_text(f"{'all-share-this-start-' * 3}3.log:1")
    assert path.evaluate("path => path.scrollWidth <= path.clientWidth")


@pytest.mark.parametrize(
    ("field", "choice", "kernels", "findings"),
    [
        ("Kernel", "crash", ["crash"], 1),
        ("Pass", PASS, ["wrong", "crash", "fine"], 1),
        ("Verdict", "not-covered", ["open"], 0),
    ],
)
def test_the_filter_narrows_compiles_and_findings(opened, folder, field, choice, kernels, findings):
    page = opened(folder)
    page.locator("#filter").get_by_label(field).select_option(choice)
    expect(page.locator(".strip:visible b")).to_have_text(kernels)
    expect(page.locator("details:visible")).to_have_count(findings)
    expect(page.locator("#uncovered:visible")).to_have_count(int("open" in kernels))
    page.get_by_role("button", name="Show all").click()
    expect(page.locator(".strip:visible")).to_have_count(4)


def test_the_keyboard_reaches_the_timeline_and_a_reason(opened, folder):
    page = opened(folder)
    page.get_by_role("button", name="Show all").focus()
    page.keyboard.press("Tab")
    expect(page.locator("#timeline .readout")).to_have_text(f"{PASS}: refuted")
    for key in ("ArrowDown", "End"):
        page.keyboard.press(key)
    expect(page.locator("#timeline .readout")).to_contain_text("symbol-dce: unknown")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    reason = next(run.reason for run in folder.passes if run.is_uncovered)
    expect(page.locator("#uncovered li:focus")).to_contain_text(reason)


def test_the_keyboard_walks_a_concat_grid_whose_cells_have_coordinates(opened, corpus):
    pair = (corpus / "concat" / f"drop-fills-bad.{side}.mlir" for side in ("before", "after"))
    report = api.verify_pair(*pair)
    grid = report.findings[0].grids[0]
    row, column = map(sum, zip(grid.origin, grid.marked, strict=True))
    page = opened(report)
    page.locator("#finding-0 .link").focus()
    readout = page.locator("figure .readout").first
    for _ in range(12):  # each excerpt is a stop too
        if not page.locator("canvas:focus").count():
            page.keyboard.press("Tab")
    expect(readout).to_have_text(re.compile(rf"^\[{row}, {column}\]: "))
    page.keyboard.press("ArrowDown")
    expect(readout).to_have_text(re.compile(rf"^\[{row + 1}, {column}\]: "))


def test_on_a_phone_the_snapshots_are_stacked_and_nothing_overflows(opened):
    page = opened(api.verify_text(BAD_LOG), width=400)
    before, after = (side.bounding_box() for side in page.locator(".row:has(.marked) code").all())
    assert before["y"] + before["height"] <= after["y"] + 1
    assert min(before["width"], after["width"]) > 300
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    assert page.locator(".excerpts").evaluate("all => all.scrollWidth <= all.clientWidth")


def test_the_fault_is_in_view_and_an_excerpt_leads_to_its_line(opened, corpus):
    report = api.verify([corpus / "logs" / "pipeline-waits-too-little.log.gz"])
    page = opened(report, width=400)
    page.locator(".rows").scroll_into_view_if_needed()
    for number, excerpt in enumerate(report.findings[0].excerpts):
        if number:
            page.get_by_role("button", name=str(excerpt.line), exact=True).press("Enter")
        expect(page.locator(f".marked[data-line$=':{excerpt.line}']")).to_be_in_viewport()


def test_a_button_steps_through_the_lines_that_compute_something_else(opened):
    filler = [f"%c{n} = tt.splat %n : i32 -> tensor<64xi32, #flat>" for n in range(60)]
    moved = [op.replace("#flat", "#pairs") for op in filler]
    before = module(GOOD_RESHAPE, *filler, "%m = arith.muli %n, %n : i32")
    page = opened(api.verify_text(log(before, module(BAD_RESHAPE, *moved))))
    expect(page.locator(".row.placement")).to_have_count(61)
    expect(page.locator(".row.computation")).not_to_be_in_viewport()
    page.get_by_role("button", name="next of 1").click()
    expect(page.locator(".row.computation")).to_be_in_viewport()


def test_a_race_has_a_column_for_each_thread(opened, corpus):
    page = opened(api.verify([corpus / "shared_memory" / "race-bad.log"]))
    expect(page.locator(".race th")).to_have_text([re.compile(p) for p in ("byte", "warp", "warp")])
    expect(page.locator(".race .fault")).to_have_text(["no barrier"] * 2)
    expect(page.locator(".race .write").first).to_contain_text("writes it: ttg.")


@pytest.fixture(scope="module")
def transpose(corpus):
    return gzip.decompress((corpus / "logs" / "transpose.log.gz").read_bytes()).decode()


def test_a_wrong_lowering_shows_the_thread_its_element_and_the_instruction(opened, transpose):
    head, _, tail = transpose.rpartition("nvvm.shfl.sync")
    report = api.verify_text(f"{head}nvvm.shfl.sync{tail.replace('idx', 'bfly', 1)}")
    facts = report.findings[0].counterexample
    page = opened(report)
    expect(page.locator(".thread td")).to_contain_text(
        [f"thread {facts['thread']} (warp", facts["got"], facts["expected"]]
    )
    expect(page.locator("figure .readout")).to_contain_text(f"witness {facts['element']}")
    expect(page.locator(".snapshots .marked > i").last).to_have_text(str(facts["instruction_line"]))
    expect(page.locator(".strip .refuted")).to_have_attribute("href", "#finding-0")


def test_a_race_in_lowered_code_names_both_instructions(opened, transpose):
    report = api.verify_text(re.sub(r"\n *nvvm\.barrier.*", "", transpose))
    page = opened(replace(report, findings=report.findings[:1]))
    later, earlier = report.findings[0].excerpts[-2:]
    expect(page.locator(".race :is(.read, .write)")).to_contain_text(
        [f"line {earlier.line}", f"line {later.line}"]
    )


def test_a_pipelines_slots_are_drawn_with_the_fault_marked(opened, corpus):
    page = opened(api.verify([corpus / "logs" / "pipeline-waits-too-little.log.gz"]))
    expect(page.locator(".slots tr:has(.fault) td")).to_have_text(
        ["slot 0", "write", "READ (fault)"]
    )
    expect(page.locator(".slots .write")).to_have_count(2)


def test_the_guides_command_makes_a_page_that_works_as_it_says(opened, layoutcheck, tmp_path):
    guide = (ROOT / "docs" / "guide" / "findings.md").read_text("utf-8")
    command, log_, option, name = re.search(r"layoutcheck (.* report\.html)\n", guide)[1].split()
    assert layoutcheck(command, ROOT / log_, option, tmp_path / name).exit_code == 1
    page = opened(tmp_path / name)
    page.locator(".strip .refuted").click()
    expect(page.locator("details:target .after.marked").first).to_contain_text("dense<0xFF800000>")


def test_a_fault_that_many_configs_have_is_listed_once_among_the_findings(opened):
    page = opened(report_of_configs())
    expect(page.locator("#finding-0 table").last.locator("td")).to_have_text(
        ["yes", "32", "yes", "64", "no", "128"]
    )
    expect(page.locator("section:has(> h2:text-is('Findings')) details")).to_have_count(1)
    expect(page.locator("details[open]")).to_have_count(1)
    page.evaluate("location.hash = 'finding-1'")
    expect(page.locator("#finding-1[open] summary")).to_contain_text("BLOCK=64")
