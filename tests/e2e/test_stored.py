"""A trace that a release stored opens, whole, in every later one. Never make these files anew."""

from pathlib import Path

import pytest

from e2e.harness import Sonde

STORED = Path(__file__).resolve().parent / "stored"


# Each is of `dd if=/dev/zero of=/dev/null bs=512 count=30`.
@pytest.mark.parametrize("name", sorted(path.name for path in STORED.glob("*.trace")))
def test_stored_trace_opens_whole(sonde: Sonde, name: str) -> None:
    info = sonde.json("info", STORED / name)
    assert info["complete"] and info["lost_events"] == 0
    assert all(layer["recorded"] for layer in info["layers"].values())
    assert sonde.calls("library", str(STORED / name))["write"] == 30
    assert sonde.tree(STORED / name).calls("write", "write") == 30


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_stored_events_keep_their_details(sonde: Sonde, version: str) -> None:
    flow = sonde.text(
        "flow", STORED / f"{version}-plain.trace", "--function", "write", "--call", "30"
    )
    assert "write(/dev/null, 512) = 512" in flow
