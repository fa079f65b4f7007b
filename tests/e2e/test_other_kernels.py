"""The kernel's two layers on other CPUs, on old kernels, and on kernels that lack parts."""

import errno
import platform
from typing import Callable

import pytest

from e2e.harness import LAYERS, Sonde, needs_kernel, program
from support.board import Board

imitated = pytest.mark.skipif(platform.machine() != "x86_64", reason="knows only x86-64's calls")
UNMOUNT = "umount --all --lazy --types tracefs,debugfs"


def imitate(sonde: Sonde, missing: str, setup: str = "true") -> None:
    """Linux 4.4, after `setup` has changed the mounts in a namespace of the test's own."""
    script = f'{setup}; exec "$@"'
    sonde.wrapper = ["unshare", "--mount", "sh", "-c", script, "sh"]
    sonde.wrapper += [program("old_kernel.c"), missing]


@imitated
@needs_kernel
def test_linux_4_4_gives_every_layer(sonde: Sonde) -> None:
    imitate(sonde, "none")
    sonde.record_unchanged("sh", "-c", '"$0"; true', program("kernel_details.c"))
    layers = sonde.json("info")["layers"]
    assert all(layers[name]["recorded"] and not layers[name]["reason"] for name in LAYERS), layers
    assert sonde.tree().calls("act", "nanosleep", "clock_nanosleep", "sched:blocked") == 1


@imitated
@needs_kernel
def test_threads_that_end_unseen_are_recorded_without_perf_events(sonde: Sonde) -> None:
    imitate(sonde, "perf")
    sonde.record(program("brief_threads.c"))
    assert sonde.tree().calls("nap", "nanosleep", "clock_nanosleep") == 500
    assert len({row["tid"] for row in sonde.json("report", "--by", "thread")["rows"]}) == 501


@imitated
@needs_kernel
def test_tracefs_is_found_inside_debugfs(sonde: Sonde) -> None:
    if "debugfs" not in sonde.prepare("cat", "/proc/filesystems"):
        pytest.skip("needs debugfs")
    imitate(sonde, "tracefs", f"{UNMOUNT}; mount -t debugfs none /sys/kernel/debug")
    sonde.record(program("kernel_details.c"))
    assert sonde.tree().calls("nanosleep", "clock_nanosleep", "timer:set") == 1


@imitated
@needs_kernel
@pytest.mark.parametrize(
    "missing, setup, option, left",
    [
        ("tracefs", UNMOUNT, "CONFIG_FTRACE", ["act", "nanosleep", "page_fault", "sched:blocked"]),
        (
            "perf",
            "mount -t tmpfs none /proc/sys/kernel",
            "CONFIG_PERF_EVENTS",
            ["act", "nanosleep"],
        ),
    ],
)
def test_a_missing_option_is_named_and_the_rest_recorded(
    sonde: Sonde, missing: str, setup: str, option: str, left: list[str]
) -> None:
    imitate(sonde, missing, setup)
    assert option in sonde.text("doctor")
    assert option in sonde.record_unchanged(program("kernel_details.c")).messages
    assert set(left) <= {row["name"] for row in sonde.rows()}


@imitated
def test_the_lack_of_shared_memory_is_named(sonde: Sonde) -> None:
    sonde.wrapper = [program("old_kernel.c"), "sysvipc"]
    refused = sonde.run("record", "echo", "ran")
    assert (refused.status, refused.output) == (125, "")
    assert "CONFIG_SYSVIPC" in refused.messages and "CONFIG_SYSVIPC" in sonde.text("doctor")


@pytest.mark.parametrize(
    "name",
    [
        "armhf",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ["arm64", "i386", "armhf-on-arm64", "armhf-5.10"]
        ),
    ],
)
def test_details_on_a_board(sonde: Sonde, boards: Callable[[str], Board], name: str) -> None:
    board = boards(name)
    built = program("kernel_details.c", compiler=f"{board.triple}-gcc")
    there = board.put(built) / built.name
    page = int(sonde.record(*board.target, "--symbols", built.parent, there).output)
    flow = sonde.json("flow", "--function", "act")["events"]
    first = {event["name"]: event for event in reversed(flow) if event["layer"] in LAYERS[2:]}

    mapping = first["mmap" if name == "arm64" else "mmap2"]
    assert (mapping["bytes"], mapping["result"]) == (12345, page) and page >= 1 << 31
    assert hex(page) in [event["address"] for event in flow if event["name"] == "page_fault"]
    assert (first["openat"]["file"], first["openat"]["result"]) == ("/no/such/file", -errno.ENOENT)
    assert first["close"]["fd"] == first["socket"]["result"]
    assert 0 < first["timer:set"]["timeout_ns"] < 210e6
    wait = max((e for e in flow if e["name"] == "sched:blocked"), key=lambda e: e["duration_ns"])
    assert wait["other_name"] == ("irq:local_timer" if name == "i386" else "irq:arch_timer")
