"""The program cannot tell that it is traced, and all that it starts is followed."""

import os
import shutil
import signal
import subprocess

import pytest

from e2e.harness import Sonde, needs_kernel, program, tool
from support.process import group_of


@pytest.mark.parametrize(
    "setup",
    [
        "",
        "trap '' INT QUIT PIPE HUP CHLD XFSZ; ulimit -Sn 200; ulimit -Sl 64; umask 27; exec 7<&0",
        "exec <&-",
    ],
    ids=["plain", "unusual", "stdin-closed"],
)
@pytest.mark.parametrize("launcher", [[], ["env", "-i"]], ids=["direct", "after-exec"])
def test_inherited_state_is_unchanged(sonde: Sonde, setup: str, launcher: list[str]) -> None:
    sonde.wrapper = ["bash", "-c", f'{setup}\nexec env --block-signal=USR1 -u _ "$@"', "bash"]
    assert "SigBlk" in sonde.record_unchanged(*launcher, program("state.c")).output
    assert sonde.calls("user")["print_descriptors"] == 1


def test_standard_streams_pass_through(sonde: Sonde) -> None:
    data = bytes(range(256)) * 1000
    outcome = sonde.record_unchanged("sh", "-c", "cat; echo complaint >&2", stdin=data)
    assert outcome.stdout == data and "complaint\n" in outcome.messages


def test_script_and_pipeline(sonde: Sonde) -> None:
    script = sonde.folder / "script"
    script.write_text('#!/bin/sh\n"$1" 100 | wc -l\n(env -i "$1" 20 &) | wc -l\nyes | head -1\n')
    script.chmod(0o755)
    sonde.record_unchanged("./script", program("busy.c"))
    assert sonde.tree().calls("main", "hot_loop", "leaf") == 120
    rows = [row for row in sonde.rows("--by", "thread") if row["name"] == "leaf"]
    assert sorted(row["calls"] for row in rows) == [20, 100]
    rows = [row for row in sonde.rows("--by", "process") if row["name"] == "leaf"]
    assert sorted(row["calls"] for row in rows) == [20, 100]


@pytest.mark.parametrize("detach", ["", "setsid"])
def test_children_that_outlive_the_program_are_recorded(sonde: Sonde, detach: str) -> None:
    script = f'{detach} "$0" 1000 go & exit 3'
    with sonde.start("record", "sh", "-c", script, program("busy.c")) as recorder:
        try:
            sonde.await_text("stdout", "ready")
            sonde.await_text("stderr", r"(?i)waiting")
            assert recorder.poll() is None
        finally:
            (sonde.folder / "go").touch()
        assert recorder.wait(60) == 3
    assert sonde.calls("user")["leaf"] == 1000
    sonde.assert_whole(0.999)


def test_interrupt_ends_the_wait_and_leaves_the_children_running(sonde: Sonde) -> None:
    with sonde.start("record", "sh", "-c", '"$0" 5000000 go &', program("busy.c")) as recorder:
        sonde.await_text("stdout", "ready")
        sonde.await_text("stderr", r"(?i)waiting")
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(60) == 0
        (sonde.folder / "go").touch()
        sonde.await_text("stdout", "done")
    assert sonde.calls("user")["await_file"] == 1


def test_termination_of_the_recorder_leaves_a_trace(sonde: Sonde) -> None:
    with sonde.start("record", program("busy.c"), "1", "go") as recorder:
        sonde.await_text("stdout", "ready")
        os.killpg(recorder.pid, signal.SIGTERM)
        assert recorder.wait(60) == 128 + signal.SIGTERM
    assert sonde.json("info")["complete"] and sonde.calls("user")["main"] == 1


@pytest.mark.parametrize("launcher", [[], ["env"]], ids=["direct", "child"])
def test_setuid_program_keeps_its_owner(unprivileged: Sonde, launcher: list[str]) -> None:
    """The owner is a third user without rights, and only the test's user can reach the file."""
    if os.geteuid() != 0:
        pytest.skip("needs root to make a setuid program")
    copy = shutil.copy(program("state.c"), unprivileged.folder)
    os.chown(copy, 65533, 65533)
    os.chmod(copy, 0o4755)
    if unprivileged.prepare(copy, "user") != "65533\n":
        pytest.skip("needs a temporary folder that honours setuid")
    outcome = unprivileged.record_unchanged(*launcher, copy, "user")
    assert "setuid" in outcome.messages


@needs_kernel
def test_static_program_runs(sonde: Sonde) -> None:
    sonde.record_unchanged(program("known.c", "-static"))
    assert sonde.calls("syscall")["clock_nanosleep"] == 1


def test_debugger_can_trace_its_own_child(sonde: Sonde) -> None:
    outcome = sonde.record(tool("strace"), "-o", "log", program("known.c"))
    assert outcome.output == "done\n" and "saved.txt" in (sonde.folder / "log").read_text()


def test_a_pipe_that_the_program_closes_is_closed(sonde: Sonde) -> None:
    script = "echo last; exec >&-; while [ ! -e go ]; do sleep 0.01; done"
    process = subprocess.Popen(
        [sonde.binary, "record", "sh", "-c", script],
        cwd=sonde.folder,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    with group_of(process):
        reader = subprocess.run(["cat"], stdin=process.stdout, capture_output=True, timeout=30)
        (sonde.folder / "go").touch()
        assert reader.stdout == b"last\n" and process.wait(30) == 0


def test_an_emulator_gets_its_guest_unpatched(sonde: Sonde) -> None:
    sonde.record_unchanged(tool("valgrind"), "-q", "--tool=none", tool("echo"), "hello")
    assert sum(sonde.calls("user").values()) > 1000
