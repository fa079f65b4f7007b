"""When the program, the recorder, the disk or a file fails."""

import json
import os
import random
import re
import signal
import struct
import time
from pathlib import Path
from typing import Callable

import pytest

from e2e.harness import Sonde, needs_kernel, needs_mount, program

READERS = [["report"], ["tree"], ["flow", "--function", "outer"], ["info"]]


def test_killed_program_shows_its_open_stack(sonde: Sonde) -> None:
    with sonde.start("record", program("busy.c"), "100000", "", "never") as recorder:
        os.kill(int(sonde.await_text("stdout", r"(\d+) waits for never")[1]), signal.SIGKILL)
        assert recorder.wait(60) == 128 + signal.SIGKILL
    assert sonde.tree().calls("main", "hot_loop", "leaf") == 100000
    text = sonde.text("report")
    assert re.search(r"SIGKILL.*\n(.*\n){0,4}.*\bawait_file\n.*\bmain\n", text), text
    assert sonde.run("check", "--budget", "max(await_file) < 1h").status == 2
    assert sonde.run("check", "--budget", "max(hot_loop) < 1h").status == 0


def test_program_survives_the_recorder(sonde: Sonde) -> None:
    """Afterwards it fills its ring many times over, and starts another program."""
    script = '"$0" 1000 && "$0" 20000000 go && "$0" 1 && echo all over'
    with sonde.start("record", "sh", "-c", script, program("busy.c")) as recorder:
        sonde.await_text("stdout", "waits for go")
        time.sleep(1.5)  # More than the last moments.
        recorder.kill()
        recorder.wait()
        (sonde.folder / "go").touch()
        sonde.await_text("stdout", "all over")
    assert not sonde.json("info")["complete"]
    assert sonde.tree().calls("main", "hot_loop", "leaf") == 1000
    assert sonde.succeed("report").stderr


def test_program_survives_the_recorder_while_it_waits_for_it(sonde: Sonde) -> None:
    with sonde.start("record", program("busy.c"), "20000000", "go") as recorder:
        sonde.await_text("stdout", "waits for go")
        recorder.send_signal(signal.SIGSTOP)
        (sonde.folder / "go").touch()
        time.sleep(0.5)
        recorder.kill()
        sonde.await_text("stdout", "done")


@needs_mount
def test_full_disk(sonde: Sonde) -> None:
    script = """mkdir small && mount -t tmpfs -o size=256k none small || exit
                "$0" record -o small/trace "$1" 10000000; cp small/trace trace.sonde"""
    erratic = program("erratic.c")
    outcome = sonde.untraced("unshare", "--mount", "sh", "-c", script, sonde.binary, erratic)
    assert outcome.output == sonde.prepare(erratic, "10000000")
    # So small a disk may fill between two looks at it.
    if "No space left" in outcome.messages:
        assert not sonde.json("info")["complete"]
    else:
        assert "nearly full" in outcome.messages
    assert sonde.calls("user")["main"] == 1


def test_file_size_limit(sonde: Sonde) -> None:
    erratic = program("erratic.c")
    outcome = sonde.untraced(
        "prlimit", "--fsize=262144", sonde.binary, "record", erratic, "10000000"
    )
    assert outcome.status == 125 and "File too large" in outcome.messages
    assert not sonde.json("info")["complete"] and sonde.calls("user")["main"] == 1
    assert outcome.output == sonde.prepare(erratic, "10000000")


@needs_kernel
def test_lost_kernel_events_are_counted_and_nesting_recovers(sonde: Sonde) -> None:
    with sonde.start("record", "--syscalls", "tracepoints", program("flood.c")) as recorder:
        sonde.await_text("stdout", "ready")
        recorder.send_signal(signal.SIGSTOP)
        (sonde.folder / "flood").touch()
        sonde.await_text("stdout", "flooded")
        recorder.send_signal(signal.SIGCONT)
        time.sleep(2)  # The recorder catches up.
        (sonde.folder / "calm").touch()
        assert recorder.wait(120) == 0
    lost = sonde.json("report")["lost_events"]
    assert lost > 0 and 2 * sonde.calls("syscall")["getppid"] + lost >= 2 * 1_000_000 - 100
    assert sonde.tree().calls("main", "afterwards", "getuid", "getuid") == 10
    report = sonde.succeed("report")
    assert "lost" in report.output + report.messages
    assert "lost" in (sonde.folder / "stderr").read_text()


@pytest.fixture(scope="module")
def good_trace(binary: Path, tmp_path_factory: pytest.TempPathFactory) -> bytes:
    sonde = Sonde(binary, tmp_path_factory.mktemp("good"))
    sonde.record(program("known.c"))
    return sonde.trace.read_bytes()


@pytest.mark.parametrize("command", READERS, ids=lambda command: str(command[0]))
@pytest.mark.parametrize("content", [b"", b"\x7fELF" + bytes(100), b"\xff" * 5000], ids=len)
def test_empty_or_foreign_file(sonde: Sonde, command: list[str], content: bytes) -> None:
    sonde.trace.write_bytes(content)
    outcome = sonde.run(*command)
    assert outcome.status == 1 and "trace.sonde" in outcome.messages


def test_newer_trace(sonde: Sonde, good_trace: bytes) -> None:
    sonde.trace.write_bytes(good_trace[:8] + struct.pack("<H", 999) + good_trace[10:])
    outcome = sonde.run("report")
    assert outcome.status == 1 and "999" in outcome.messages


def test_cut_off_trace_opens_with_a_warning(sonde: Sonde, good_trace: bytes) -> None:
    for eighths in range(1, 9):
        sonde.trace.write_bytes(good_trace[: len(good_trace) * eighths // 8 - 1])
        assert sonde.json("info")["complete"] is False
        assert sonde.succeed("report").stderr
    assert sonde.calls("user")["outer"] == 3


def test_damage_is_never_silent(sonde: Sonde, good_trace: bytes) -> None:
    chance = random.Random(1)
    for _ in range(30):
        damaged = bytearray(good_trace)
        damaged[chance.randrange(16, len(damaged))] ^= 1 << chance.randrange(8)
        sonde.trace.write_bytes(damaged)
        outcome = sonde.run("info", "--format", "json")
        assert outcome.status == 1 or not json.loads(outcome.stdout)["complete"]
        outcome = sonde.run("tree")
        assert outcome.status in (0, 1) and outcome.stderr


def section_headers(elf: bytes) -> range:
    (start,), (count,) = struct.unpack_from("<Q", elf, 0x28), struct.unpack_from("<H", elf, 0x3C)
    return range(start, start + 64 * count, 64)


def without_section_table(elf: bytearray) -> None:
    del elf[section_headers(elf).start :]


def with_wild_section_table(elf: bytearray) -> None:
    struct.pack_into("<Q", elf, 0x28, 2**63)


def with_huge_sections(elf: bytearray) -> None:
    for header in section_headers(elf):
        struct.pack_into("<Q", elf, header + 32, 2**46)


def with_wild_links(elf: bytearray) -> None:
    for header in section_headers(elf):
        struct.pack_into("<I", elf, header + 40, 0xFFFF)


def with_garbage_in_symbols_and_debug_data(elf: bytearray) -> None:
    for header in section_headers(elf):
        flags, _, offset, size = struct.unpack_from("<4Q", elf, header + 8)
        if not flags & 2 and header != section_headers(elf)[-1]:  # Neither loaded nor the names.
            elf[offset : offset + size] = random.Random(header).randbytes(size)


@pytest.mark.parametrize(
    "damage",
    [
        without_section_table,
        with_wild_section_table,
        with_huge_sections,
        with_wild_links,
        with_garbage_in_symbols_and_debug_data,
    ],
)
def test_malformed_program_still_runs(sonde: Sonde, damage: Callable[[bytearray], None]) -> None:
    """The kernel and the loader read none of these parts."""
    elf = bytearray(program("known.c").read_bytes())
    damage(elf)
    (sonde.folder / "damaged").write_bytes(elf)
    (sonde.folder / "damaged").chmod(0o755)
    outcome = sonde.record_unchanged("./damaged")
    assert outcome.output == "done\n"
    traced = any(calls == 19 for calls in sonde.calls("user").values())
    assert traced or "damaged" in outcome.messages


def test_program_that_the_kernel_refuses(sonde: Sonde) -> None:
    (sonde.folder / "stump").write_bytes(program("known.c").read_bytes()[:100])
    (sonde.folder / "stump").chmod(0o755)
    outcome = sonde.run("record", "./stump")
    assert outcome.status == 126 and "stump" in outcome.messages
