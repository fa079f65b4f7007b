"""Traces with more paths, threads and calls than fit into memory."""

import json
from collections import Counter
from pathlib import Path

import pytest

from e2e.harness import Sonde, program, tool
from support.process import Argument

LIMIT = "more call paths than the 4,000,000"
READERS: list[list[Argument]] = [
    ["info"],
    ["report"],
    ["report", "--by", "thread"],
    ["report", "--function", "leaf"],
    ["tree", "--by", "thread"],
    ["tree", "--callers"],
    ["why"],
    ["check", "--budget", "calls(leaf) > 0"],
    ["graph", "trace.sonde"],
    ["diff", "trace.sonde", "trace.sonde"],
    ["view", "-o", "page.html"],
    *(["export", "--format", each, "-o", "out"] for each in ("perfetto", "pprof", "folded")),
]


def long_run() -> Path:
    return program("long_run.c")


def peak_megabytes(sonde: Sonde, *arguments: Argument) -> float:
    sonde.prepare(tool("time"), "-f", "%M", "-o", "peak", sonde.binary, *arguments)
    return int((sonde.folder / "peak").read_text()) / 1000


def test_a_tree_of_many_paths_has_each(sonde: Sonde) -> None:
    sonde.record("--layers", "user", long_run(), "paths", "13")
    document = sonde.json("tree", "--function", "left")
    assert "path_limit" not in document
    assert [node["calls"] for node in document["nodes"]] == [1] * (2**14 - 1)
    lines = sonde.text("export", "--format", "folded", "--function", "left").splitlines()
    assert len({line.split()[0] for line in lines}) == 2**14 - 1


def test_a_tree_without_times_is_cut_by_calls(sonde: Sonde) -> None:
    sonde.record("--timing", "none", long_run(), "paths", "13")
    text = sonde.text("tree")
    assert "% is of the calls" in text and len(text.splitlines()) < 300
    assert sonde.tree("--min-percent", "20").calls("main", "left", "right", "left") == 1
    assert sonde.tree("--min-percent", "20").calls("usleep") == 0
    outcome = sonde.run("why")
    assert outcome.status == 1 and "--timing none" in outcome.messages


@pytest.mark.slow
def test_sixteen_million_paths_meet_the_limit_with_exact_totals(sonde: Sonde) -> None:
    assert peak_megabytes(sonde, "record", "--layers", "user", long_run(), "paths", "23") < 100
    rows = {row["name"]: row for row in sonde.rows()}
    assert (rows["left"]["calls"], rows["right"]["calls"]) == (2**23, 2**23 - 1)

    outcome = sonde.succeed("tree", "--callers", "--depth", "1", "--format", "json")
    document = json.loads(outcome.stdout)
    assert LIMIT in outcome.messages and LIMIT in document["path_limit"]["message"]
    nodes = {node["name"]: node for node in document["nodes"]}
    for name in ("main", "left", "right"):
        for field in ("calls", "total_ns", "self_ns"):
            assert nodes[name][field] == rows[name][field]

    text = sonde.text("tree")
    assert LIMIT in " ".join(text.split()) and "(other paths)" in text
    # The half of the run that comes last is not what goes missing.
    assert sonde.tree("--depth", "8").calls("main", "left", "right", "right", "right") == 1

    assert LIMIT in sonde.succeed("export", "--format", "callgrind", "-o", "out").messages
    diff = sonde.json("diff", "trace.sonde", "trace.sonde")
    assert diff["path_limit"]["paths"] == 4_000_000 and diff["paths"] == []
    assert {row["name"] for row in diff["rows"]} == set(rows)
    assert peak_megabytes(sonde, "tree") < 500
    assert peak_megabytes(sonde, "view", "-o", "page.html") < 600
    assert LIMIT in (sonde.folder / "page.html").read_text()


@pytest.mark.slow
def test_ten_thousand_threads(sonde: Sonde) -> None:
    assert peak_megabytes(sonde, "record", long_run(), "threads", "10000") < 100
    sonde.assert_whole()
    rows = sonde.rows("--by", "thread")
    assert Counter(row["calls"] for row in rows if row["name"] == "leaf") == {1: 10_000}
    assert sonde.tree().calls("brief", "leaf") == 10_000
    for reader in READERS:
        assert peak_megabytes(sonde, *reader) < 200, reader


@pytest.mark.slow
def test_a_billion_calls(sonde: Sonde) -> None:
    assert peak_megabytes(sonde, "record", long_run(), "paths", "29") < 100
    sonde.assert_whole()
    assert peak_megabytes(sonde, "report") < 200
    assert sonde.calls("user")["left"] == 2**29
    sonde.trace.unlink()
