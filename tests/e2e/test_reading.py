"""The commands that read a trace, on programs/known.c, whose every call is known."""

import csv
import io
import re
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

from e2e.harness import LAYERS, Sonde, Tree, needs_kernel, program

NAP_NS = 50_000_000
READERS = [["report"], ["tree"], ["flow", "--function", "outer"], ["info"]]
TIMES = ["total_ns", "self_ns", "mean_ns", "min_ns", "p50_ns", "p99_ns", "max_ns"]


@pytest.fixture(scope="module")
def known(binary: Path, tmp_path_factory: pytest.TempPathFactory) -> Sonde:
    sonde = Sonde(binary, tmp_path_factory.mktemp("known"))
    sonde.record(program("known.c"))
    return sonde


def test_report_counts_calls_and_parents(known: Sonde) -> None:
    calls = known.calls("user")
    assert [calls[name] for name in ("main", "outer", "inner", "recurse")] == [1, 3, 19, 10]
    parents = {parent["name"]: parent["calls"] for parent in known.row("inner")["parents"]}
    assert parents == {"outer": 12, "worker": 7}
    assert known.calls("library")["fwrite"] == 3


def test_report_times_agree_with_each_other(known: Sonde) -> None:
    for row in known.rows():
        assert all(type(row[key]) is int and row[key] >= 0 for key in TIMES), row
        assert row["min_ns"] <= row["p50_ns"] <= row["p99_ns"] <= row["max_ns"], row
        assert row["min_ns"] <= row["mean_ns"] <= row["max_ns"], row
        assert row["self_ns"] <= row["total_ns"], row


def test_times_agree_with_the_programs_own_clock(sonde: Sonde) -> None:
    measured_around = int(sonde.record(program("known.c"), "time").output)
    assert NAP_NS * 0.99 <= sonde.row("nap")["total_ns"] <= measured_around * 1.01


def test_recursion_counts_each_moment_once(known: Sonde) -> None:
    row = known.row("recurse")
    assert row["total_ns"] == pytest.approx(row["max_ns"], rel=0.01)
    assert row["total_ns"] >= NAP_NS * 0.99


def test_self_times_add_up(known: Sonde) -> None:
    tree, main = known.tree(), known.row("main")
    within_main = main["self_ns"] + sum(node["self_ns"] for node in tree.below("main"))
    assert within_main == pytest.approx(main["total_ns"], rel=0.02)
    in_tree = sum(node["self_ns"] for node in tree.nodes)
    assert sum(row["self_ns"] for row in known.rows()) == pytest.approx(in_tree, rel=0.001)


@needs_kernel
def test_each_event_sits_under_its_cause(known: Sonde) -> None:
    tree = known.tree()
    assert tree.calls("main", "outer", "save", "fwrite", "write") == 3
    assert tree.calls("nap", "usleep", "clock_nanosleep", "sched:blocked") == 1
    below_nap = Counter(node["name"] for node in tree.below("nap"))
    assert below_nap["timer:set"] >= 1
    blocked = [node for node in tree.below("nap") if node["name"] == "sched:blocked"]
    assert blocked[0]["total_ns"] >= NAP_NS * 0.9
    assert known.row("page_fault")["total_ns"] > 0


@needs_kernel
def test_file_system_events_sit_under_the_write(known: Sonde) -> None:
    if known.prepare("findmnt", "-no", "FSTYPE", "--target", ".").strip() != "ext4":
        pytest.skip("needs the temporary folder on ext4")
    assert any(node["name"].startswith("fs:") for node in known.tree().below("write"))


@needs_kernel
def test_report_has_a_table_for_each_layer(known: Sonde) -> None:
    text = known.text("report")
    headings = [re.search(rf"^\W*{layer}\b.*\d ?%", text, re.M | re.I) for layer in LAYERS]
    assert all(headings), text
    assert re.search(r"\binner\b.*\b19\b|\b19\b.*\binner\b", text)
    for layer in LAYERS:
        times = [row["self_ns"] for row in known.rows() if row["layer"] == layer]
        assert times and times == sorted(times, reverse=True)


@needs_kernel
def test_function_report_splits_its_time_by_layer(known: Sonde) -> None:
    text = known.text("report", "--function", "save")
    assert "outer" in text and "fwrite" in text
    shares = [re.search(rf"\b{layer}\b[^%\n]*?([\d.]+) ?%", text) for layer in LAYERS]
    assert sum(float(share[1]) for share in shares if share) == pytest.approx(100, abs=0.5), text


def test_tree_is_flat_with_parents_first(known: Sonde) -> None:
    tree = known.tree()
    assert [node["id"] for node in tree.nodes] == list(range(1, len(tree.nodes) + 1))
    assert all(node["parent"] is None or node["parent"] < node["id"] for node in tree.nodes)
    assert all({"layer", "total_ns", "self_ns"} <= node.keys() for node in tree.nodes)
    assert tree.calls("main", "outer", "inner") == 12
    assert tree.calls("worker", "inner") == 7


def test_tree_turns_over(known: Sonde) -> None:
    tree = known.tree("--callers", "--function", "inner")
    assert tree.calls("inner", "outer") == 12 and tree.calls("inner", "worker") == 7
    assert tree.calls("inner", "outer", "main") > 0


def test_flow_gives_one_call_in_order(known: Sonde) -> None:
    def flow(call: int) -> list[Any]:
        return list(known.json("flow", "--function", "outer", "--call", str(call))["events"])

    events = flow(2)
    top = events[0]
    user = [(e["depth"] - top["depth"], e["name"]) for e in events if e["layer"] == "user"]
    assert user == [(0, "outer"), *[(1, "inner")] * 4, (1, "save")]
    starts = [event["start_ns"] for event in events]
    assert starts == sorted(starts)
    assert starts[-1] <= top["start_ns"] + top["duration_ns"] <= flow(3)[0]["start_ns"]
    assert flow(1)[0]["start_ns"] < top["start_ns"]
    assert {event["tid"] for event in events} == {top["tid"]}


def test_flow_folds_repeats_in_text(known: Sonde) -> None:
    text = known.text("flow", "--function", "worker")
    assert 1 <= text.count("inner") < 7, text


@needs_kernel
def test_flow_gives_files_sizes_and_errors(known: Sonde) -> None:
    assert re.search(r"write\(.*saved\.txt.*\b5\) = 5", known.text("flow", "--function", "save"))
    assert "ENOENT" in known.text("flow", "--function", "open_missing")


def test_report_splits_by_thread(known: Sonde) -> None:
    rows = [row for row in known.rows("--by", "thread") if row["name"] == "inner"]
    assert sorted(row["calls"] for row in rows) == [7, 12]
    assert "helper" in known.text("report", "--by", "thread")
    for row in rows:
        assert known.calls("user", "--thread", str(row["tid"]))["inner"] == row["calls"]
    assert known.calls("user", "--thread", "helper")["inner"] == 7
    assert known.tree("--thread", "helper").calls("inner") == 7


def test_layer_filter(known: Sonde) -> None:
    assert {row["layer"] for row in known.rows("--layer", "library")} == {"library"}
    assert {node["layer"] for node in known.tree("--layer", "user").nodes} == {"user"}
    events = known.json("flow", "--function", "outer", "--layer", "user")["events"]
    assert {event["layer"] for event in events} == {"user"}


def test_function_filter(known: Sonde) -> None:
    names = {node["name"] for node in known.tree("--function", "outer").nodes}
    assert {"outer", "inner", "save"} <= names and "nap" not in names


@pytest.mark.parametrize("unit, ns", [("us", 1e3), ("µs", 1e3), (" ms", 1e6), ("s", 1e9)])
def test_time_filters(known: Sonde, unit: str, ns: float) -> None:
    nap = known.json("flow", "--function", "nap")["events"][0]
    middle = f"{(nap['start_ns'] + NAP_NS / 2) / ns:.6f}{unit}"
    assert known.calls("user", "--to", middle)["inner"] == 12
    assert known.calls("user", "--from", middle)["inner"] == 7


@pytest.mark.parametrize("command", READERS[:3], ids=lambda command: str(command[0]))
def test_csv_holds_what_json_does(known: Sonde, command: list[str]) -> None:
    table = list(csv.DictReader(io.StringIO(known.text(*command, "--format", "csv"))))
    document = known.json(*command)
    rows = document.get("rows") or document.get("nodes") or document["events"]
    for column in {"layer", "name", "calls", "self_ns", "start_ns"} & rows[0].keys():
        assert [line[column] for line in table] == [str(row[column]) for row in rows]


def test_info(known: Sonde) -> None:
    known.assert_whole()
    layers = known.json("info")["layers"]
    assert set(layers) == set(LAYERS) and layers["user"]["recorded"]
    assert all(layer["recorded"] or layer["reason"] for layer in layers.values())


@pytest.mark.parametrize("command", READERS, ids=lambda command: str(command[0]))
def test_output_fits_its_reader(known: Sonde, command: list[str]) -> None:
    assert known.json(*command)["lost_events"] == 0
    text = known.text(*command)
    assert "\x1b" not in text
    assert [line for line in text.splitlines() if len(line) > 100 and "/" not in line] == []


def test_trace_needs_nothing_else_to_be_read(sonde: Sonde) -> None:
    sonde.prepare("cp", program("known.c"), "gone")
    sonde.record("-o", "elsewhere", "./gone")
    (sonde.folder / "gone").unlink()
    assert not sonde.trace.exists()
    assert Tree(sonde.json("tree", "elsewhere")).calls("main", "outer") == 3


@pytest.mark.parametrize(
    "arguments, status",
    [
        ("report --no-such-option", 2),
        ("report --format pdf", 2),
        ("report --layer attic", 2),
        ("report --by colour", 2),
        ("report --from 5", 2),
        ("report --to soon", 2),
        ("flow --function outer --call 0", 2),
        ("doctor --no-such-option", 2),
        ("flow --function outer --call 4", 1),
        ("flow --function no_such_function", 1),
        ("report --function no_such_function", 1),
        ("report no_such_file", 1),
        ("tree .", 1),
    ],
)
def test_errors(known: Sonde, arguments: str, status: int) -> None:
    outcome = known.run(*arguments.split())
    assert outcome.status == status
    assert outcome.stderr and not outcome.stdout


def test_a_failed_write_is_an_error(known: Sonde) -> None:
    outcome = known.untraced("sh", "-c", '"$0" report >/dev/full', known.binary)
    assert outcome.status == 1 and outcome.stderr


@pytest.mark.parametrize("command", ["", "record", "report", "tree", "flow", "info", "doctor"])
def test_help(sonde: Sonde, command: str) -> None:
    assert f"sonde {command}".strip() in sonde.text(*command.split(), "--help")
