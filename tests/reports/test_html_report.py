"""The HTML report, in headless Chromium."""

import os
import shutil
from dataclasses import replace

import pytest
from report_samples import BAD_LOG, BAD_RESHAPE, GOOD_RESHAPE, PASS, log, module, report_full_of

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
    page = browser.new_page(offline=True, viewport={"width": 1280, "height": 1400})
    trouble = []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request))

    def open_(report):
        path = tmp_path / "report.html"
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
    page.get_by_role("button").first.click()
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
        position={"x": box["width"] * 3.5 / 8, "y": box["height"] * 5.5 / 8}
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
    expect(page.locator("#finding-299 .readout")).to_have_text("witness at 100 7")


def test_the_page_and_its_grids_follow_the_colour_scheme(opened):
    page = opened(api.verify_text(BAD_LOG))
    paper = "getComputedStyle(document.body).backgroundColor"
    red = "document.querySelector('canvas').getContext('2d').getImageData(3, 40, 1, 1).data[0]"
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
    for selector in ("summary", "pre", "figcaption", ".side code", ".strip", "#summary"):
        expect(page.locator(selector).first).to_contain_text(text)
