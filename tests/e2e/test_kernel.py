"""The other party of each wait, and system calls that are easy to miscount."""

import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

import pytest

from e2e import oracles
from e2e.harness import Sonde, Tree, needs_kernel, program, tool, wait_until

pytestmark = needs_kernel


def events(sonde: Sonde, function: str, name: str) -> list[Any]:
    flow = sonde.json("flow", "--function", function)["events"]
    return [event for event in flow if event["name"] == name]


def longest_wait(sonde: Sonde, function: str) -> Any:
    wait = max(events(sonde, function, "sched:blocked"), key=lambda event: event["duration_ns"])
    assert 0 < wait["wake_delay_ns"] < wait["duration_ns"]
    return wait


@pytest.mark.parametrize("wrapper", [[], ["unshare", "--pid", "--fork", "--mount-proc"]])
def test_waits_name_the_other_party(sonde: Sonde, wrapper: list[str]) -> None:
    sonde.wrapper = [*wrapper]
    for _ in range(5):  # Other work on this machine can crowd out the wake-ups.
        output = sonde.record(program("parties.c")).output
        if "may not name their waker" not in sonde.text("info"):
            break
    tids = {name: int(tid) for name, tid in re.findall(r"(\w+) (\d+)", output)}
    nap = longest_wait(sonde, "nap")
    assert "irq:" in nap["other_name"] and "other_tid" not in nap
    read = longest_wait(sonde, "await_byte")
    assert (read["other_name"], read["other_tid"]) == ("writer", tids["writer"])
    preemptions = events(sonde, "compete", "sched:preempted")
    assert ("hog", tids["hog"]) in {(e.get("other_name"), e.get("other_tid")) for e in preemptions}
    text = sonde.text("flow", "--function", "await_byte")
    assert re.search(rf"woken by writer {tids['writer']}, delay \d", text)


def test_a_waker_outside_the_program_is_named(sonde: Sonde) -> None:
    os.mkfifo(sonde.folder / "fifo")
    with sonde.start("record", program("parties.c"), "fifo") as recorder:
        pid = sonde.await_text("stdout", r"reader (\d+)")[1]
        wait_until(lambda: "pipe_read" in Path(f"/proc/{pid}/wchan").read_text(), "it sleeps")
        (sonde.folder / "fifo").write_text("x")
        assert recorder.wait(60) == 0
    read = longest_wait(sonde, "await_byte")
    assert read["other_tid"] == threading.get_native_id()
    assert read["other_name"] == Path("/proc/thread-self/comm").read_text().strip()


@pytest.mark.slow
def test_wakers_that_were_crowded_out_are_owned_up_to(sonde: Sonde) -> None:
    os.mkfifo(sonde.folder / "fifo")
    naps = "import time\nfor _ in range(20_000): time.sleep(1e-6)"
    with sonde.start("record", program("parties.c"), "fifo") as recorder:
        sonde.await_text("stdout", "reader")
        recorder.send_signal(signal.SIGSTOP)
        sonde.prepare(
            "taskset", "-c", str(min(os.sched_getaffinity(0))), sys.executable, "-c", naps
        )
        recorder.send_signal(signal.SIGCONT)
        (sonde.folder / "fifo").write_text("x")
        assert recorder.wait(60) == 0
    assert "may not name their waker" in sonde.text("info")
    sonde.assert_whole()


def test_the_recorders_turns_are_not_preemptions(sonde: Sonde) -> None:
    sonde.wrapper = [tool("taskset"), "--cpu-list", str(min(os.sched_getaffinity(0)))]
    with sonde.start("record", program("parties.c")) as recorder:
        assert recorder.wait(60) == 0
    preemptions = events(sonde, "compete", "sched:preempted")
    assert preemptions and recorder.pid not in {event.get("other_tid") for event in preemptions}
    assert events(sonde, "compete", "compete")[0]["tracer_ns"] > 0


@pytest.mark.parametrize("act", ["threads", "restart", "exec"])
@pytest.mark.parametrize("source", ["probes", "tracepoints"])
def test_awkward_system_calls_equal_strace(sonde: Sonde, act: str, source: str) -> None:
    command = [program("awkward.c"), act]
    expected = oracles.strace(sonde, command)
    expected["read"] -= act == "restart"  # strace lists each attempt.
    sonde.record("--syscalls", source, *command)
    found = sonde.calls("syscall")
    del expected["futex"], found["futex"]  # Whether a join has to wait is a matter of timing.
    assert dict(found) == dict(expected)


def test_many_threads_lose_and_gain_nothing_when_whole_cpus_are_watched(sonde: Sonde) -> None:
    stranger = subprocess.Popen([sys.executable, "-c", "import time\nwhile 1: time.sleep(1e-4)"])
    try:
        sonde.record(program("brief_threads.c"))
    finally:
        stranger.kill()
        stranger.wait()
    tree = Tree(sonde.json("tree"))
    assert tree.calls("nap") == 500
    # Every few seconds the kernel sets a timer of its own for a thread that goes to sleep.
    assert 500 <= tree.calls("clock_nanosleep", "timer:set") <= 505
    assert len({row["tid"] for row in sonde.json("report", "--by", "thread")["rows"]}) == 501
