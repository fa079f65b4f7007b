"""Each export, read by another tool, has the totals of `report`."""

import json
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from e2e.harness import LAYERS, ROOT, Sonde, jpeg_decoder, needs_kernel, program, tool, wait_until
from e2e.shapes import AWKWARD_SHOWN, record_awkward_name, record_shape
from support.browser import Browser

HERE = Path(__file__).resolve().parent
FORMATS = ("perfetto", "chrome", "pprof", "callgrind", "folded")
NS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9, "": 1}


def export(sonde, kind, *options):
    sonde.succeed("export", "--format", kind, "-o", f"out.{kind}", *options)
    return sonde.folder / f"out.{kind}"


def rows_by_frame(sonde, *options):
    """By the names of the formats that have no layers."""
    rows = {}
    outer = {}
    for row in sonde.rows():
        outer.setdefault(row["name"], row["layer"])
    for row in sonde.rows(*options):
        is_inner = outer[row["name"]] != row["layer"]
        rows[row["name"] + (f" [{row['layer']}]" if is_inner else "")] = row
    return rows


def assert_close(found, rows, key, slack=200):
    """Each path's time is rounded to a nanosecond."""
    assert rows and {n for n in found if found[n]} <= set(rows)
    for name, row in rows.items():
        assert abs(found.get(name, 0) - row[key]) <= slack, name


def folded(sonde, *options):
    lines = export(sonde, "folded", *options).read_text().splitlines()
    return [(stack.split(";"), int(ns)) for stack, ns in (line.rsplit(" ", 1) for line in lines)]


def pprof(sonde, sample, *options):
    """The flat and the cumulative values."""
    profile = export(sonde, "pprof", *options)
    text = sonde.prepare(
        *(tool("go"), "tool", "pprof", "-top", "-nodefraction=0", "-symbolize=none"),
        *(f"-sample_index={sample}", "-unit=ns" if sample == "time" else "-unit=count", profile),
    )
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*)$", text, re.M)
    return [{row[2]: int(row[column]) for row in rows} for column in (0, 1)]


def callgrind(sonde, *flags):
    """The times and the calls."""
    command = tool("callgrind_annotate"), "--threshold=100", "--auto=no", "--show-percs=no"
    outcome = sonde.untraced(*command, *flags, export(sonde, "callgrind"))
    assert outcome.status == 0 and outcome.messages == ""
    rows = re.findall(r"^ *([\d,]+) +([\d,]+) +[^: ]+:(.*)$", outcome.output, re.M)
    return [{row[2]: int(row[column].replace(",", "")) for row in rows} for column in (0, 1)]


def add_up(slices):
    """The calls and self times of (layer, name, start, end), which must nest, in each thread."""
    calls, times = Counter(), Counter()
    for own in slices.values():
        stack = []
        for layer, name, start, end in own:
            while stack and stack[-1][1] <= start and stack[-1][1] < max(end, start + 1):
                stack.pop()
            if stack:
                assert end <= stack[-1][1]
                times[stack[-1][0]] -= end - start
            calls[layer, name] += 1
            times[layer, name] += end - start
            stack.append(((layer, name), end))
    return calls, times


def chrome(sonde, *options):
    document = json.loads(export(sonde, "chrome", *options).read_bytes().decode())
    named = {(e["pid"], e["tid"]) for e in document["traceEvents"] if e["name"] == "thread_name"}
    slices = defaultdict(list)
    for event in sorted(document["traceEvents"], key=lambda event: event["ts"]):
        if event["ph"] != "M":
            assert (event["pid"], event["tid"]) in named and event["ts"] < 1e9
            start, length = (round(1000 * event.get(key, 0)) for key in ("ts", "dur"))
            slices[event["tid"]].append((event["cat"], event["name"], start, start + length))
    return slices


def perfetto(sonde, *options):
    command = tool("protoc"), "--decode=Trace", f"--proto_path={HERE}", "perfetto.proto"
    outcome = sonde.untraced(*command, stdin=export(sonde, "perfetto", *options).read_bytes())
    assert outcome.status == 0 and outcome.messages == ""
    assert not re.search(r"^ *\d+[: ]", outcome.output, re.M), "a field is not in the schema"
    first, *packets = outcome.output.split("packet {\n")[1:]
    assert "sequence_flags: 1" in first
    table = re.findall(r'event_(\w+) {\s+iid: (\d+)\s+name: "(.*)"', first)
    names = {(kind, iid): name for kind, iid, name in table}
    tids, stacks, slices = {}, defaultdict(list), defaultdict(list)
    for packet in packets:
        fields = dict(re.findall(r"(\w+): (.*)", packet))
        assert fields["trusted_packet_sequence_id"] == "1"
        if "tid" in fields:
            tids[fields["uuid"]] = int(fields["tid"])
        if "track_uuid" not in fields:
            continue
        tid, time = tids[fields["track_uuid"]], int(fields["timestamp"])
        if fields["type"] == "TYPE_SLICE_END":
            stacks[tid].pop()[3] = time
            continue
        layer = names["categories", fields["category_iids"]]
        slices[tid].append([layer, names["names", fields["name_iid"]], time, time])
        if fields["type"] == "TYPE_SLICE_BEGIN":
            stacks[tid].append(slices[tid][-1])
    assert not any(stacks.values())
    return slices


def speedscope(browser, path):
    """Each name's total, from its table."""
    page = ROOT / "node_modules/speedscope/dist/release/index.html"
    if not page.exists():
        pytest.skip("needs speedscope: npm ci")
    browser.open(page)
    wait_until(lambda: browser.texts("input[type=file]"), "speedscope is ready")
    field = browser.call("Runtime.evaluate", expression="document.querySelector('input')")
    browser.call("DOM.setFileInputFiles", files=[str(path)], objectId=field["result"]["objectId"])
    wait_until(lambda: path.name in browser.evaluate("document.title"), "speedscope has read it")
    browser.resize(600, 1800)  # It makes only the rows that are in view.
    browser.press("3")
    wait_until(lambda: len(browser.texts("tr")) > 5, "speedscope shows its table")
    assert not browser.seen("Runtime.exceptionThrown")
    assert not [e for e in browser.seen("Runtime.consoleAPICalled") if e["type"] == "warning"]
    rows = (re.match(r"\s*([\d,.]+)(\w*) .*\)\s+(\S.*)$", row, re.S) for row in browser.texts("tr"))
    return {row[3]: float(row[1].replace(",", "")) * NS[row[2]] for row in rows if row}


def test_sums_agree_with_the_report(sonde: Sonde) -> None:
    record_shape(sonde, "paths", 6)  # A recursion through two functions.
    rows = rows_by_frame(sonde)
    selfs: Counter[str] = Counter()
    for stack, ns in folded(sonde):
        selfs[stack[-1]] += ns
    assert_close(selfs, rows, "self_ns")
    flat, cumulative = pprof(sonde, "time")
    assert_close(flat, rows, "self_ns")
    assert_close(cumulative, rows, "total_ns")
    assert_close(pprof(sonde, "calls")[0], rows, "calls", 0)
    times, calls = callgrind(sonde)
    assert_close(times, rows, "self_ns")
    assert_close(calls, rows, "calls", 0)
    inclusive = callgrind(sonde, "--inclusive=yes")[0]
    assert abs(inclusive.pop("(all threads)") - sum(selfs.values())) < 1000
    assert_close(inclusive, rows, "total_ns")


@pytest.mark.parametrize("read", [chrome, perfetto])
def test_slices_agree_with_the_raw_report(sonde: Sonde, read) -> None:
    record_shape(sonde, "threads", 3)
    slices = read(sonde)
    assert set(slices) == {row["tid"] for row in sonde.rows("--by", "thread")}
    calls, times = add_up(slices)
    report = sonde.json("report", "--raw")
    slack = sum(calls.values())  # Rounding, and Chrome's nanosecond between equal times.
    pauses = sum(ns for (layer, _), ns in times.items() if layer == "tracer")
    assert abs(pauses - report["tracer_ns"]) <= slack
    for row in report["rows"]:
        key = row["layer"], row["name"]
        assert calls[key] == row["calls"], key
        assert abs(times[key] - row["self_ns"]) <= slack, key


def test_speedscope_shows_the_totals(sonde: Sonde, browser: Browser) -> None:
    record_shape(sonde, "paths", 7)
    names = "main", "left", "right"
    shown = speedscope(browser, export(sonde, "folded"))
    for name in names:
        assert shown[name] == pytest.approx(sonde.row(name)["total_ns"], abs=200)
    shown = speedscope(browser, export(sonde, "chrome").rename(sonde.folder / "t.json"))
    for name in names:
        # It shows two decimals. A slice holds the tracer's pauses, which a report leaves out.
        total = sonde.row(name, "--raw")["total_ns"]
        pauses = sonde.json("flow", "--function", "main")["events"][0].get("tracer_ns", 0)
        assert 0.99 * total - 200 <= shown[name] <= 1.01 * (total + pauses) + 200


@needs_kernel
def test_every_format_has_all_four_layers(sonde: Sonde) -> None:
    sonde.record(*jpeg_decoder())
    window = "--function", "put_pixel_rows"
    for read in chrome, perfetto:
        assert {layer for layer, _ in add_up(read(sonde, *window))[0]} >= set(LAYERS)
    assert b'"file":"image.ppm"' in (sonde.folder / "out.chrome").read_bytes().replace(
        f"{sonde.folder}/".encode(), b""
    )
    wanted = {"put_pixel_rows", "fwrite", "write", "page_fault"}
    assert {stack[-1] for stack, _ in folded(sonde)} >= wanted
    assert set(pprof(sonde, "calls")[0]) >= wanted and set(callgrind(sonde)[1]) >= wanted


def test_filters_choose_what_they_do_in_a_report(sonde: Sonde) -> None:
    record_shape(sonde, "threads", 3)
    tid = next(row["tid"] for row in sonde.rows("--by", "thread") if row["name"] == "waiter")
    began = sonde.json("flow", "--function", "usleep")["events"][0]["start_ns"]
    for options in ("--thread", str(tid)), ("--layer", "library"), ("--from", f"{began + 9999}ns"):
        rows = rows_by_frame(sonde, *options)
        selfs: Counter[str] = Counter()
        for stack, ns in folded(sonde, *options):
            selfs[stack[-1]] += ns
        assert_close({name: ns for name, ns in selfs.items() if ns}, rows, "self_ns")
        listed = {key for key in add_up(chrome(sonde, *options))[0] if key[0] != "tracer"}
        assert listed >= {(row["layer"], row["name"]) for row in rows.values()}
        assert (("user", "main") in listed) == (options[0] == "--from")
    assert {stack[0] for stack, _ in folded(sonde, "--function", "waiter")} == {"waiter"}
    calls = add_up(perfetto(sonde, "--function", "waiter"))[0]
    assert calls["user", "leaf"] == 3 and calls["user", "main"] == 0


@pytest.mark.parametrize("kind", ["chrome", "perfetto"])
def test_a_call_that_was_not_kept_is_not_denied(sonde: Sonde, kind: str) -> None:
    sonde.record("--last", "1ms", program("long_run.c", "-pthread"), "steps", "500")
    assert sonde.row("frame_dummy")["calls"] == 1
    outcome = sonde.run("export", "--format", kind, "-o", "out", "--function", "frame_dummy")
    assert outcome.status == 1 and "no call of `frame_dummy` was kept" in outcome.messages


def test_names_stay_text(sonde: Sonde) -> None:
    record_awkward_name(sonde)
    assert AWKWARD_SHOWN.replace(";", ":") in {stack[-1] for stack, _ in folded(sonde)}
    assert callgrind(sonde)[1][AWKWARD_SHOWN] == pprof(sonde, "calls")[0][AWKWARD_SHOWN] == 1
    for read in chrome, perfetto:
        assert sum("</script>" in name for _, name in add_up(read(sonde))[0]) == 1


def test_deep_recursion_does_not_square_the_size(sonde: Sonde) -> None:
    record_shape(sonde, "deep", 20_000)
    stacks = folded(sonde, "--layer", "user")
    assert len(stacks) < 1100
    total = sum(ns for stack, ns in stacks if stack[-1] == "descend")
    assert total == pytest.approx(sonde.row("descend")["self_ns"], abs=1000)


@pytest.mark.parametrize("kind", FORMATS)
def test_gaps_and_failures_are_told(sonde: Sonde, kind: str) -> None:
    reduced = sonde.succeed("export", HERE / "stored/1.0-reduced.trace", "--format", kind)
    assert "the trace is reduced" in reduced.messages and reduced.stdout
    whole = (HERE / "stored/1.0-plain.trace").read_bytes()
    sonde.trace.write_bytes(whole[:-1])
    assert "cut off" in sonde.succeed("export", "--format", kind, "-o", "out").messages
    full = sonde.run("export", "--format", kind, "-o", "/dev/full")
    assert full.status == 1 and "No space left" in full.messages
    assert sonde.run("export", "--format", kind, "-o", "trace.sonde").status == 2
    assert (
        sonde.run("export", "--format", kind, "-o", "x", "-f", "write", "--to", "1ns").status == 1
    )
    assert {path.name for path in sonde.folder.iterdir()} == {"trace.sonde", "out"}
