"""A trace that a release stored opens, whole, in every later one. Never make these files anew."""

from pathlib import Path

import pytest

from e2e.harness import Sonde

STORED = Path(__file__).resolve().parent / "stored"


# Each is of `dd if=/dev/zero of=/dev/null bs=512 count=30`, or of 3,000 if not all calls are timed.
@pytest.mark.parametrize("name", sorted(path.name for path in STORED.glob("*.trace")))
def test_stored_trace_opens_whole(sonde: Sonde, name: str) -> None:
    info = sonde.json("info", STORED / name)
    assert info["complete"] and info["lost_events"] == 0
    assert all(layer["recorded"] for layer in info["layers"].values())
    count = 30 if info["timing"] == "every" else 3000
    assert sonde.calls("library", str(STORED / name))["write"] == count
    assert sonde.tree(STORED / name).calls("write", "write") == count


def test_stored_events_without_a_time_stay_so(sonde: Sonde) -> None:
    for mode, mark in (("adaptive", "estimated"), ("none", "untimed_calls")):
        trace = STORED / f"1.2-{mode}.trace"
        assert sonde.json("info", trace)["events_without_clock"] > 1000
        assert sonde.row("write", trace, "--layer", "library")[mark]
        assert sonde.row("write", trace, "--layer", "syscall")["min_ns"] > 0


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_stored_events_keep_their_details(sonde: Sonde, version: str) -> None:
    flow = sonde.text(
        "flow", STORED / f"{version}-plain.trace", "--function", "write", "--call", "30"
    )
    assert "write(/dev/null, 512) = 512" in flow
