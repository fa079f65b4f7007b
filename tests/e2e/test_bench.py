"""The benchmark runs, and refuses to give a figure for a recording that went wrong."""

import sys
from pathlib import Path

import pytest

from e2e.harness import ROOT, Sonde, tool
from support.process import Outcome


def bench(sonde: Sonde, binary: Path, *rows: str) -> Outcome:
    for name in "time", "rustc":
        tool(name)
    python = ["env", f"PYTHONPATH={ROOT}:{ROOT}/tests", sys.executable, "-B", "-m", "bench"]
    small = ["--no-peer", "--workload=lua", "--scale=0.01", "--repeats=1"]
    return sonde.untraced(*python, "--bin", binary, "--folder", sonde.folder, *small, *rows)


def test_prints_the_chosen_rows(sonde: Sonde) -> None:
    outcome = bench(sonde, sonde.binary, "bytes", "fork")
    assert outcome.status == 0, outcome.messages
    rows = [line.split()[1] for line in outcome.output.splitlines() if line.startswith("| ")]
    assert [name for name in rows if name.islower()] == ["bytes", "fork"]


@pytest.mark.parametrize(
    "fault, complaint",
    [
        ('[ "$1" = record ] && echo more; exec $sonde "$@"', "changed the output"),
        ('[ "$1" = record ] && shift && set -- record --skip work "$@"; exec $sonde "$@"', "0 of"),
        ('$sonde "$@" || exit; [ "$1" != record ] || truncate -s -1 "$3"', "lost something"),
    ],
    ids=["output", "calls", "cut"],
)
def test_stops_at_a_faulty_recording(sonde: Sonde, fault: str, complaint: str) -> None:
    faulty = sonde.folder / "faulty"
    faulty.write_text(f"#!/bin/sh\nsonde={sonde.binary}\n{fault}\n")
    faulty.chmod(0o755)
    outcome = bench(sonde, faulty, "fork")
    assert outcome.status == 1 and complaint in outcome.messages, outcome.messages
