"""The tracer causes no misses, and where it cannot help a wait, the wait is its own."""

import os
from pathlib import Path

import pytest

from e2e.harness import Sonde, needs_kernel, program, tool

NOT_ALLOWED = 77


@pytest.fixture
def realtime(sonde: Sonde) -> Path:
    if sonde.untraced(program("realtime.c")).status == NOT_ALLOWED:
        pytest.skip("needs the right to SCHED_FIFO and mlockall")
    return program("realtime.c")


@needs_kernel
def test_adds_no_fault_wait_or_system_call(sonde: Sonde, realtime: Path) -> None:
    for line in sonde.record(realtime).output.splitlines():
        faults, waits = (int(word) for word in line.split()[::2])
        assert faults == 0 and waits <= 300  # Its own sleeps; one may be over before it blocks.
    rules = ["count(step, syscall) == 602", "count(step, page_fault) == 0", "calls(leaf) == 12040"]
    sonde.succeed("check", "--budget", *rules)


@needs_kernel
def test_wait_for_a_starved_recorder_is_the_tracers(sonde: Sonde, realtime: Path) -> None:
    sonde.wrapper = [tool("taskset"), "-c", str(min(os.sched_getaffinity(0)))]
    assert " 0 waits" not in sonde.record(realtime, "starve").output
    assert sonde.calls("user")["leaf"] == 2 * 301 * 2000
    below = {node["name"] for node in sonde.tree().below("step")}
    assert not below & {"futex", "sched:blocked"}
    longest = sonde.row("step", "--raw")["max_ns"]
    assert sonde.run("check", "--budget", f"max(step) <= {longest}ns").status == 2
