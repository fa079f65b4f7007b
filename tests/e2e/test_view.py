"""The page, in a headless Chromium, shows what the text commands do."""

import os
import re
from pathlib import Path

import pytest

from e2e.harness import Sonde, jpeg_decoder, needs_kernel, program
from e2e.shapes import AWKWARD_SHOWN, record_awkward_name, record_shape
from support.browser import Browser

STORED = Path(__file__).resolve().parent / "stored"
NS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}
CANVAS = "section:not([hidden]) canvas"


@pytest.fixture
def show(sonde: Sonde, browser: Browser):
    """Makes the page and opens it. Afterwards, it must not have failed or used the network."""

    def assert_quiet():
        assert browser.complaints() == []
        assert [url for url in browser.requests() if not url.startswith(page.as_uri())] == []

    def show_page(*arguments, at=""):
        if page.exists():
            assert_quiet()
        sonde.succeed("view", *arguments, "-o", page)
        browser.open(page, at)
        return page

    page = sonde.folder / "page.html"
    yield show_page
    assert_quiet()


def ns_of(text):
    number, unit = re.search(r"([\d.]+) (ns|µs|ms|s)", text).groups()
    return pytest.approx(float(number) * NS[unit], rel=0.006)


def ask(browser, module, script):
    """Evaluates `script` with the page's own module as `m`."""
    return browser.evaluate(f"import('page/{module}.js').then(m => {script})")


def page_rows(browser):
    return ask(
        browser,
        "functions",
        """m.listed.map(({name, layer, row}) => {
          const named = list => list.map(each => [each.callee.name, each.calls, each.time]);
          const {parents, children, layers, histogram} = m.panelOf(row);
          return {name, layer, ...row, panel: 0, layers, histogram,
                  parents: named(parents), children: named(children)};
        })""",
    )


def assert_rows_agree(sonde, browser, *arguments):
    shown = {
        (row["layer"], row["name"]): (row["calls"], row["total"], row["self"], row["untimed"])
        + tuple(row.get("spread", {}).get(key) for key in ("mean", "p50", "p99", "max"))
        for row in page_rows(browser)
    }
    assert shown == {
        (row["layer"], row["name"]): (row["calls"], row["total_ns"], row["self_ns"])
        + (row.get("untimed_calls", 0), row["mean_ns"], row["p50_ns"], row["p99_ns"], row["max_ns"])
        for row in sonde.rows(*arguments)
    }


def timeline(browser):
    """Its step, its close-ups, and every call as (depth, name, start)."""
    return ask(
        browser,
        "lanes",
        """import('page/functions.js').then(({callees}) => {
          const {step, closeUps, lanes, arrows} = m.readLanes();
          const calls = lanes.flatMap(({rows}) => rows.flatMap((row, depth) =>
            [...row.callee].flatMap((id, at) =>
              id ? [[depth, callees[id].name, row.start[at]]] : [])));
          return {step, closeUps, calls: calls.length > 3e4 ? calls.length : calls,
                  arrows: arrows.map(({from, to}) => [from.lane, to.lane])};
        })""",
    )


def flow(sonde, *arguments):
    events = sonde.json("flow", *arguments)["events"]
    return sorted([event["depth"], event["name"], event["start_ns"]] for event in events)


def visit_every_view(browser):
    for key in "2ii3e0wsn41":
        browser.press(key)


def test_numbers_are_those_of_the_text_commands(sonde: Sonde, browser: Browser, show) -> None:
    record_shape(sonde, "paths", 7)  # A recursion through two functions.
    show()
    assert_rows_agree(sonde, browser)
    for name in "left", "main":
        ours = next(row for row in page_rows(browser) if row["name"] == name)
        theirs = sonde.row(name, "--function", name)
        for key, their_key in ("parents", "call_sites"), ("children", "children"):
            assert ours[key] == [[r["name"], r["calls"], r["total_ns"]] for r in theirs[their_key]]
        assert ours["layers"] == list(theirs["layer_ns"].values())
        assert [list(each.values()) for each in ours["histogram"]] == [
            list(each.values()) for each in theirs["histogram"]
        ]
    for inverted, flags, key in ("false", [], "total_ns"), ("true", ["--callers"], "self_ns"):
        frames = ask(browser, "trees", f"m.callTree({inverted}).map(f => [f.callee.name, f.value])")
        assert frames[1:] == [[node["name"], node[key]] for node in sonde.tree(*flags).nodes]
    drawn = timeline(browser)
    assert drawn["step"] == 0 and sorted(drawn["calls"]) == flow(sonde)
    # Every function's slowest calls have their causes, whether or not they stand out.
    script = "m.summary.explained.filter(each => each.calls[0].causes.length).map(e => e.callee)"
    explained = ask(
        browser, "functions", f"{ask(browser, 'summary', script)}.map(id => m.callees[id].name)"
    )
    assert set(explained) >= {"main", "left", "right"}

    middle = sonde.json("flow", "--function", "left", "--call", "50")["events"][0]["start_ns"]
    for options in ("--layer", "user,kernel", "--raw"), ("--from", f"{middle}ns"):
        show(*options)
        assert_rows_agree(sonde, browser, *options)


def test_views_are_linked_by_pointer_and_keys(sonde: Sonde, browser: Browser, show) -> None:
    sonde.record(*jpeg_decoder())
    show()
    assert browser.texts("#health dd")[1] == "0" and len(browser.texts("[data-layer]")) == 4
    browser.click("[data-layer=user] th:nth-child(2) button")
    most = max((r for r in sonde.rows() if r["layer"] == "user"), key=lambda row: row["calls"])
    assert browser.texts("[data-layer=user] td")[1] == f"{most['calls']:,}"

    browser.press("/", *"put_pix")
    assert browser.texts("td:first-child") == ["put_pixel_rows"]
    browser.press("Enter", "Escape")
    row = sonde.row("put_pixel_rows")
    calls, total, *_ = browser.texts(".figures dd")
    assert calls == "768" and row["total_ns"] == ns_of(total)
    assert len(browser.texts("#panel .chart")) == 2

    browser.press("2")
    assert row["total_ns"] == ns_of(browser.texts("#flame .bar > .dim")[0])
    browser.press("ArrowDown", "Enter")
    assert browser.texts("#panel h2") == ["_start"]
    browser.click(CANVAS, 0.5, 12 + 3.5 * 22)
    assert browser.texts("#panel h2") == ["main"]
    browser.press("1")
    assert browser.texts("tr[aria-selected=true] td:first-child") == ["main"]

    browser.click("[aria-label=Children] .relative")
    child = browser.texts("#panel h2")[0]
    assert child == sonde.row("main", "--function", "main")["children"][0]["name"]
    browser.click("#panel .call")
    browser.point(CANVAS, 0.5, 56 + 34 + 3.5 * 20)
    assert browser.texts("#tip .name") == [child]
    before = ns_of(browser.texts("#timeline .bar > .dim")[0])
    browser.press("s")
    assert 1.9 < ns_of(browser.texts("#timeline .bar > .dim")[0]).expected / before.expected < 2.1

    light = browser.screenshot()
    browser.press("t")
    assert browser.evaluate("document.documentElement.dataset.theme") == "dark"
    assert browser.screenshot() != light


def test_a_long_run_has_every_call_around_its_slow_one(
    sonde: Sonde, browser: Browser, show
) -> None:
    record_shape(sonde, "spike", 3_000_000)
    page = show("--function", "step", at="#view=timeline&function=step")
    assert page.stat().st_size < 20e6
    assert "Summarised" in browser.texts(".status")[0]
    slow = sonde.json("why", "--function", "step")["calls"][0]
    first = browser.texts("#panel .call")[0]
    assert f"call {slow['call']}" in first and slow["causes"][0]["kind"] in first
    assert slow["duration_ns"] == ns_of(first)
    assert [line.split() for line in browser.texts("[aria-label=Callees] .untaken")] == [
        ["never_called", "never", "taken"]
    ]

    start, end = slow["start_ns"], slow["start_ns"] + slow["duration_ns"]
    inside = ask(
        browser,
        "lanes",
        f"""import('page/functions.js').then(({{callees}}) =>
          m.readLanes().lanes[0].rows.flatMap((row, depth) => [...row.callee].flatMap((id, at) =>
            id && {start} <= row.start[at] && row.start[at] < {end} - 1e6 && depth >= 3
              ? [[depth - 3, callees[id].name, row.start[at]]] : [])))""",
    )
    whole = flow(sonde, "--function", "step", "--call", str(slow["call"]))
    assert [call for call in sorted(inside) if call in whole] == [
        call for call in whole if call[2] < end - 1e6
    ]
    browser.click("#panel .call")
    browser.press("w")
    assert "Every call" in browser.texts(".status")[0]

    window = "--from", f"{start - 200_000}ns", "--to", f"{start}ns"
    show(*window)
    drawn = timeline(browser)
    assert drawn["step"] == 0 and sorted(drawn["calls"]) == flow(sonde, *window)


@needs_kernel
def test_many_threads_and_their_wake_ups(sonde: Sonde, browser: Browser, show) -> None:
    record_shape(sonde, "threads", 200)
    show()
    assert_rows_agree(sonde, browser)
    woken = {to for waker, to in timeline(browser)["arrows"] if waker == 0}
    assert len(woken) > 100
    visit_every_view(browser)


def test_diff(sonde: Sonde, browser: Browser, show) -> None:
    record_shape(sonde, "deep", 3)
    sonde.trace.rename(sonde.folder / "old.sonde")
    record_shape(sonde, "spike", 400)
    show("old.sonde", "trace.sonde")
    rows = ask(browser, "trees", "m.diff.rows.map(row => [row.name, row.status, row.after.calls])")
    theirs = sonde.json("diff", "old.sonde", "trace.sonde")["rows"]
    assert rows == [[row["name"], row["status"], row["new_calls"]] for row in theirs]
    assert any(re.match(r"descend\s+gone", row) for row in browser.texts("#changes tr"))
    script = "m.diffTree(m.diff, {}).map(f => [f.callee.name, f.colour, f.remark()[0]])"
    assert ["stall", "slower", "+"] in ask(browser, "trees", script.format("false"))
    assert ["descend", "faster", "−"] in ask(browser, "trees", script.format("true"))
    visit_every_view(browser)


def test_names_stay_text(sonde: Sonde, browser: Browser, show) -> None:
    record_awkward_name(sonde)
    show()
    browser.press("/", *"onerror", "Enter")
    assert browser.texts("#panel h2") == [AWKWARD_SHOWN]
    assert "?" in browser.texts("[aria-label=Children]")[0]  # The call that is not timed.
    visit_every_view(browser)
    assert "</title><i>" in browser.evaluate("document.title")
    assert browser.texts("img, #command *") == []


def test_bounded_cut_off_and_empty_traces(sonde: Sonde, browser: Browser, show) -> None:
    binary = program("shapes.c")
    sonde.record("--keep-slow", "step=300ms", binary, "spike", "10000")
    show(at="#view=slow")
    assert_rows_agree(sonde, browser)
    assert "reduced" in browser.texts("#notes")[0] and "call 50" in browser.texts(".call")[0]
    visit_every_view(browser)
    show(STORED / "1.0-reduced.trace")
    assert_rows_agree(sonde, browser, str(STORED / "1.0-reduced.trace"))

    whole = (STORED / "1.0-plain.trace").read_bytes()
    for size in len(whole) - 1, 200:
        sonde.trace.write_bytes(whole[:size])
        show()
        assert "cut off" in browser.texts("#notes")[0]
        assert "incomplete" in browser.texts("#health")[0]
        visit_every_view(browser)


def test_deep_recursion(sonde: Sonde, browser: Browser, show) -> None:
    record_shape(sonde, "deep", 50_000)
    show(at="#view=timeline")
    assert_rows_agree(sonde, browser)
    assert "more than 1,000 deep" in browser.texts(".status")[0]
    visit_every_view(browser)


@pytest.mark.slow
def test_millions_of_paths(sonde: Sonde, browser: Browser, show) -> None:
    record_shape(sonde, "paths", 22)
    assert show().stat().st_size <= 20e6
    assert_rows_agree(sonde, browser)
    assert "more call paths" in browser.texts("#notes")[0]
    visit_every_view(browser)


def test_it_opens_a_browser_unless_told_where_to_write(sonde: Sonde) -> None:
    fake = sonde.folder / "browser"
    fake.write_text('#!/bin/sh\necho "$@" >>opened\n')
    fake.chmod(0o755)
    sonde.env = {**os.environ, "BROWSER": str(fake)}
    sonde.succeed("view", STORED / "1.0-plain.trace", "-o", "page.html")
    assert not (sonde.folder / "opened").exists()
    (sonde.folder / "opened").touch()
    sonde.succeed("view", STORED / "1.0-plain.trace")
    assert (sonde.folder / sonde.await_text("opened", r"(.+)\n")[1]).stat().st_size > 0
    sonde.env = {**os.environ, "BROWSER": "false"}
    assert "1.0-plain.trace.html" in sonde.succeed("view", STORED / "1.0-plain.trace").messages
