"""Corrected times, distributions and OpenMP regions."""

import csv
import re

import pytest

from e2e.harness import ROOT, Sonde, jpeg_decoder, needs_kernel, program

MS = 1_000_000


def test_corrected_times_add_up_and_raw_ones_keep_the_probes(sonde: Sonde) -> None:
    sonde.record(*jpeg_decoder())
    report, raw = sonde.json("report"), sonde.json("report", "--raw")
    assert report["probe_ns"] > 0 and report["probes_ns"] > 0 and not report["raw"]
    assert raw["probes_ns"] == 0 and raw["raw"] and raw["wall_ns"] == report["wall_ns"]
    for each in (report, raw):
        parts = sum(row["self_ns"] for row in each["rows"]) + each["outside_ns"] + each["tracer_ns"]
        assert parts == pytest.approx(each["wall_ns"], abs=len(each["rows"]))
    for row in report["rows"]:
        if row["max_ns"] is not None:
            assert (
                row["min_ns"] <= row["p50_ns"] <= row["p99_ns"] <= row["p999_ns"] <= row["max_ns"]
            )
    nodes = sonde.tree().nodes
    for node in nodes:
        below = [child["total_ns"] for child in nodes if child["parent"] == node["id"]]
        assert node["self_ns"] + sum(below) == pytest.approx(node["total_ns"], abs=len(below) + 1)
    assert "Times leave out sonde's probes" in sonde.text("report")
    assert "Times are raw" in sonde.text("tree", "--raw")


def test_a_functions_distribution_and_rhythm_are_those_of_its_flow(sonde: Sonde) -> None:
    sonde.record(*jpeg_decoder())
    only = "--function", "jpeg_read_scanlines"
    events = sonde.json("flow", *only, "--call", "all", "--depth", "1")["events"]
    durations = sorted(event["duration_ns"] for event in events)
    row = sonde.row(only[1], *only, "--raw")
    for key, per_mille in (("p50_ns", 500), ("p99_ns", 990), ("p999_ns", 999)):
        exact = durations[-(-len(durations) * per_mille // 1000) - 1]
        assert row[key] == pytest.approx(exact, rel=0.01, abs=2)
    assert row["max_ns"] == pytest.approx(durations[-1], abs=1)
    assert sum(each["calls"] for each in row["histogram"]) == len(durations)
    gaps = [after["start_ns"] - before["start_ns"] for before, after in zip(events, events[1:])]
    period = sum(gaps) / len(gaps)
    assert row["period_ns"] == pytest.approx(period, abs=50)
    assert row["jitter_ns"] == pytest.approx(max(abs(gap - period) for gap in gaps), abs=100)
    assert re.search("period .*, jitter .*█", sonde.text("report", *only), re.S)
    table = csv.DictReader(sonde.text("report", *only, "--raw", "--format", "csv").splitlines())
    assert int(next(table)["p999_ns"]) == row["p999_ns"]


@pytest.mark.parametrize("flags", [[], ["-O0"], ["-s"]], ids=["O2", "O0", "stripped"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_region_sits_under_its_starter(sonde: Sonde, compiler: str, flags: list[str]) -> None:
    for _ in range(5):  # A thread that is held up on its way to a barrier rightly waits less.
        sonde.record(program("omp_team.c", "-fopenmp", *flags, compiler=compiler))
        (region,) = sonde.json("report")["regions"]
        leader, worker = region["threads"]
        waited = leader["barrier_wait_ns"] >= 90 * MS and worker["barrier_wait_ns"] >= 20 * MS
        if waited:
            break
    assert waited, region
    name, starter = region["name"], region["started_by"]
    assert name == f"{starter}::omp_region_0" and (starter == "solve" or flags == ["-s"])
    assert region["runs"] == 2
    assert leader["work_ns"] >= 60 * MS and worker["work_ns"] >= 180 * MS

    row = sonde.row(name)
    (fork,) = row["parents"]
    assert row["calls"] == fork["calls"] == 4 and row["summed_threads"] == 2
    tree = sonde.tree("--thread", str(worker["tid"]))
    paths = [path for path in tree.paths.values() if path[-1:] == (name,)]
    assert len(paths) == 2 and all(path[-3:-1] == (starter, fork["name"]) for path in paths)
    events = sonde.json("flow", "--function", starter, "--call", "2")["events"]
    assert [each["tid"] for each in events if each["name"] == name] == [
        leader["tid"],
        worker["tid"],
    ]
    assert "Σ Summed over threads" in sonde.text("tree")


@needs_kernel
def test_the_report_shows_what_sampling_misses(sonde: Sonde) -> None:
    sonde.record(program(ROOT / "bench/workloads/openmp.c", "-fopenmp"))
    text = sonde.text("report")
    assert re.search(r"^  nap +\d+% sched:blocked ×5\b", text, re.M), text
    assert re.search(r"imbalance 1:\d", text), text
    assert sonde.row("nap")["cost_ns"] >= 100 * MS
    assert sonde.tree().calls("touch", "page_fault") >= 5 * 4096
