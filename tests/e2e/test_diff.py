"""`sonde diff`, on two builds of programs/versions.c."""

import csv
import io
from pathlib import Path
from typing import Any

import pytest

from e2e.harness import Sonde, needs_kernel, program


def build(*flags: str) -> Path:
    return program("versions.c", *flags)


@pytest.fixture(scope="module")
def pair(binary: Path, tmp_path_factory: pytest.TempPathFactory) -> Sonde:
    sonde = Sonde(binary, tmp_path_factory.mktemp("pair"))
    sonde.record_calmly("-o", "old", build())
    sonde.record_calmly("-o", "new", build("-DNEW"))
    return sonde


def rows(sonde: Sonde, *arguments: str) -> dict[str, Any]:
    """Of the user layer, in the order of blame."""
    document = sonde.json("diff", *arguments)
    return {row["name"]: row for row in document["rows"] if row["layer"] == "user"}


def test_the_culprit_comes_before_its_callers(pair: Sonde) -> None:
    found = rows(pair, "old", "new")
    assert found["much_slower"]["mean"] == found["a_third_slower"]["mean"] == "slower"
    assert found["faster"]["mean"] == "faster"
    assert found["steady"]["mean"] == "noise"
    order = list(found)
    assert order.index("much_slower") < order.index("middle") < order.index("main")
    assert rows(pair, "new", "old")["much_slower"]["mean"] == "faster"


def test_counts_and_paths(pair: Sonde) -> None:
    found = rows(pair, "old", "new")
    row = found["more_often"]
    assert (row["old_calls"], row["new_calls"], row["calls"]) == (2000, 3000, "more")
    assert (found["only_before"]["status"], found["only_after"]["status"]) == ("gone", "new")
    document = pair.json("diff", "old", "new")
    ends = {(each["status"], *each["path"][-2:]) for each in document["paths"]}
    assert {("new", "step", "only_after"), ("gone", "step", "only_before")} <= ends
    assert document["lost_events"] == 0 and document["complete"]


@needs_kernel
def test_a_new_tail_and_a_new_system_call(pair: Sonde) -> None:
    row = rows(pair, "old", "new")["new_tail"]
    # On a crowded machine, stalls may give the old build a tail as well.
    assert "slower" in (row["tail"], row["mean"]) and row["new_p99_ns"] > 1_000_000
    calls = pair.json("diff", "old", "new", "--layer", "syscall")["rows"]
    assert {row["layer"] for row in calls} == {"syscall"}
    assert [row["new_calls"] for row in calls if row["name"] == "getppid"] == [1000]


def test_text_and_csv_say_it_in_words(pair: Sonde) -> None:
    text = pair.text("diff", "old", "new")
    assert any("much_slower" in line and "× slower" in line for line in text.splitlines())
    assert "differ only by noise" in text
    assert max(len(line) for line in text.splitlines() if line.startswith("  ")) <= 100
    table = csv.DictReader(io.StringIO(pair.text("diff", "old", "new", "--format", "csv")))
    assert {row["name"]: row["mean"] for row in table}["faster"] == "faster"


def test_a_trace_does_not_differ_from_itself(pair: Sonde) -> None:
    document = pair.json("diff", "new", "new")
    assert document["noise"]["noise_rows"] == document["noise"]["compared_rows"] > 10
    assert document["paths"] == []


def test_function_keeps_to_what_runs_below_it(pair: Sonde) -> None:
    assert set(rows(pair, "old", "new", "-f", "middle")) == {"middle", "much_slower", "steady"}
    assert rows(pair, "old", "new", "-f", "only_before")["only_before"]["status"] == "gone"
    assert "`middle`" in pair.run("diff", "old", "new", "-f", "midle").messages


def test_what_was_not_traced_is_not_gone(pair: Sonde) -> None:
    pair.record("-o", "less", "--layers", "user", "--skip", "middle", build())
    document = pair.json("diff", "old", "less")
    status = {row["name"]: row["status"] for row in document["rows"]}
    assert status["middle"] == status["clock_gettime"] == "not_compared"
    assert "gone" not in status.values() and document["paths"] == []
    assert "not traced in NEW: middle" in pair.text("diff", "old", "less")


def test_nameless_functions_match_only_within_one_build(pair: Sonde) -> None:
    pair.prepare("strip", "-o", "same", build())
    pair.prepare("strip", "-o", "other", build("-DNEW"))
    for name in ("same", "other"):
        pair.record("-o", f"{name}.sonde", f"./{name}")
    assert rows(pair, "old", "same.sonde")["more_often"]["new_calls"] == 2000
    apart = rows(pair, "same.sonde", "other.sonde").values()
    assert {row["status"] for row in apart} == {"not_compared"}
    assert "build ids differ" in pair.text("diff", "same.sonde", "other.sonde")


def test_a_cut_off_trace_is_named_and_loses_nothing(pair: Sonde) -> None:
    whole = (pair.folder / "old").read_bytes()
    (pair.folder / "cut").write_bytes(whole[: len(whole) // 2])
    outcome = pair.succeed("diff", "old", "cut")
    assert "cut off" in outcome.output and "gone" not in outcome.output
    assert pair.run("diff", "old").status == 2
    assert pair.run("diff", "old", "missing").status == 1
