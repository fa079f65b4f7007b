"""--target, with this machine as the board."""

import os
import random
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from e2e.harness import (
    LAYERS,
    LOCAL_RSH,
    ROOT,
    Sonde,
    needs_kernel,
    needs_mount,
    program,
    tool,
    wait_until,
)
from support.process import Argument

LINK = Path(__file__).with_name("link.py")


@pytest.fixture(autouse=True)
def private_folders(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "board").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "board"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def via(rsh: str = LOCAL_RSH) -> list[str]:
    return ["--target", "board", "--rsh", rsh]


def via_script(script: str) -> list[str]:
    """The script ends by running "$@"."""
    return via(shlex.join(["sh", "-c", f"shift; {script}", "-"]))


def via_link(rate: float = float("inf")) -> list[str]:
    return via(shlex.join([sys.executable, str(LINK), str(rate)]))


def recorders(sonde: Sonde) -> list[Path]:
    """The /proc folders of this test's recorders, but for one that lingers to close tracepoints."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            ours = (process / "exe").readlink().is_relative_to(sonde.folder / "board")
            if ours and (process / "comm").read_text() == "sonde-recorder\n":
                found.append(process)
        except OSError:
            pass
    return found


def test_counts_equal_those_of_a_local_recording(sonde: Sonde) -> None:
    sonde.record(program("known.c"))
    local = [sonde.calls(layer) for layer in ("user", "library")], sonde.json("info")["layers"]
    sonde.record(*via(), program("known.c"))
    sonde.assert_whole()
    remote = [sonde.calls(layer) for layer in ("user", "library")], sonde.json("info")["layers"]
    assert remote == local
    assert not recorders(sonde)


def test_arguments_and_streams_pass_whole(sonde: Sonde) -> None:
    words = ["", " a  b", "$(touch x) `y` ;'\"\\\n*", "-n", os.fsdecode(bytes(range(1, 256)))]
    data = random.Random(1).randbytes(3_000_000)
    script = 'printf "%s\\0" "$@"; tee copy; cat copy >&2; exit 42'
    noisy = via_script('echo Welcome; printf "no newline"; echo banner >&2; exec "$@"')
    outcome = sonde.run("record", *noisy, "--", "sh", "-c", script, "sh", *words, stdin=data)
    assert outcome.status == 42
    assert outcome.stdout == b"".join(os.fsencode(word) + b"\0" for word in words) + data
    assert outcome.stderr.startswith(data + b"sonde: recorded")


@pytest.mark.parametrize("closed", ["0", "1", "2"])
def test_a_closed_stream_is_closed_on_the_board(sonde: Sonde, closed: str) -> None:
    sonde.wrapper = ["sh", "-c", f'exec "$@" {closed}>&-', "-"]
    script = "s=0; for i in 0 1 2; do test -e /proc/$$/fd/$i || s=$((s + 10 + i)); done; exit $s"
    assert sonde.run("record", *via(), "sh", "-c", script).status == 10 + int(closed)


def test_joined_outputs_keep_their_order(sonde: Sonde) -> None:
    sonde.wrapper = ["sh", "-c", '"$@" 2>&1', "-"]
    script = "for i in $(seq 200); do echo out; echo err >&2; done"
    assert sonde.record(*via(), "sh", "-c", script).output.startswith("out\nerr\n" * 200)


def test_a_reader_that_leaves_ends_the_writer(sonde: Sonde) -> None:
    sonde.wrapper = ["bash", "-o", "pipefail", "-c", '"$@" | head -1', "-"]
    assert sonde.run("record", *via(), "yes")[:2] == (128 + signal.SIGPIPE, b"y\n")


@pytest.mark.parametrize(
    "words, status, text",
    [
        (["./absent"], 127, "on board: cannot run ./absent"),
        (["/etc/passwd"], 126, "Permission denied"),
        (["sh", "-c", "kill -SEGV $$"], 128 + signal.SIGSEGV, "SIGSEGV"),
        (["--target=-oProxyCommand=true", "true"], 125, "must be a host"),
        (["--target-dir", "absent", "true"], 125, "no private folder"),
    ],
)
def test_statuses(sonde: Sonde, words: list[str], status: int, text: str) -> None:
    outcome = sonde.run("record", *via(), *words)
    assert outcome.status == status and text in outcome.messages


@pytest.mark.parametrize(
    "script, text",
    [
        ("printf 'No route \\033[2J\\n' >&2; exit 255", "> No route \\x1b[2J"),
        ("yes | head -c 2000000", "no clean byte pipe"),
        ("{ echo 'uname() { echo mips; }'; cat; } | \"$@\"", "has the CPU `mips`"),
        ("{ echo 'uname() { echo armv5tel; }'; cat; } | \"$@\"", "scripts/build-recorders armel"),
    ],
)
def test_failure_to_connect(sonde: Sonde, script: str, text: str) -> None:
    (sonde.folder / "bin").mkdir()
    sonde.binary = Path(shutil.copy(sonde.binary, sonde.folder / "bin"))  # It has no recorders.
    sonde.trace.write_text("earlier")
    outcome = sonde.run("record", *via_script(script), "true")
    assert outcome.status == 125 and text in outcome.messages
    assert sonde.trace.read_text() == "earlier"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signals_reach_the_program(sonde: Sonde, number: int) -> None:
    with sonde.start("record", *via(), program("busy.c"), "1000", "", "never") as process:
        sonde.await_text("stdout", "done")
        process.send_signal(signal.SIGUSR1)
        sonde.await_text("stderr", "saved a snapshot")
        os.killpg(process.pid, number)
        assert process.wait() == 128 + number
    sonde.assert_whole()
    assert sonde.calls("user")["leaf"] == sonde.calls("user", "trace.1.sonde")["leaf"] == 1000


def test_recorder_and_files_are_sent_once_and_checked(sonde: Sonde) -> None:
    def carried() -> list[bool]:
        sonde.record(*via_link(), program("known.c"))
        sonde.assert_whole()
        logs = [sonde.folder / "sent", sonde.folder / "received"]
        sizes = [log.stat().st_size > 300_000 for log in logs]
        for log in logs:
            log.unlink()
        return sizes

    (folder := sonde.folder / f"board/.sonde-{os.geteuid()}").mkdir(0o700)
    (folder / "recorder-of-another-build").touch()
    assert carried() == [True, True]
    assert len(list(folder.iterdir())) == 1
    assert carried() == [False, False]
    for path in [*sonde.folder.glob("board/*/*"), *sonde.folder.glob("cache/sonde/boards/*/*")]:
        content = path.read_bytes()
        path.unlink()  # It may still be running.
        path.write_bytes(content[:-1] + b"?")
        path.chmod(0o700)
    assert carried() == [True, True]


def test_folder_that_others_can_write_is_not_used(sonde: Sonde) -> None:
    sonde.record(*via(), "true")
    (recorder,) = sonde.folder.glob("board/*/recorder-*")
    recorder.unlink()
    recorder.write_text("#!/bin/sh\ntouch ../../ran\n")
    recorder.chmod(0o700)
    recorder.parent.chmod(0o777)
    assert sonde.run("record", *via(), "--target-dir", "board", "true").status == 125
    assert not (sonde.folder / "ran").exists()


@needs_mount
@pytest.mark.parametrize("option", ["noexec", "size=64k"])
def test_folder_that_cannot_hold_the_recorder_is_passed_over(sonde: Sonde, option: str) -> None:
    script = f'mount -t tmpfs -o {option} none "$TMPDIR" && exec "$@"'
    sonde.record(*via_script(f'exec unshare -m sh -c {shlex.quote(script)} - "$@"'), "true")


@pytest.mark.parametrize("reader", ["head", pytest.param("dd", marks=pytest.mark.slow)])
def test_busybox_is_enough_and_two_hosts_may_race(sonde: Sonde, reader: str) -> None:
    (sonde.folder / "tools").mkdir()
    for name in ["sh", "cat", "chmod", "ls", "mkdir", "mv", "rm", "uname", reader]:
        (sonde.folder / "tools" / name).symlink_to(tool("busybox"))
    board = via_script('PATH=$PWD/tools exec "$@"')
    with sonde.start("record", *board, "-o", "other.sonde", "/bin/true") as other:
        assert sonde.record(*board, "/bin/pwd").output == f"{sonde.folder}\n"
        assert other.wait() == 0


@needs_mount
def test_names_come_by_build_id_and_never_from_the_hosts_file(sonde: Sonde) -> None:
    folder = sonde.folder / "build"
    folder.mkdir()
    path = Path(shutil.copy(program("busy.c"), folder / "app"))
    sonde.prepare("strip", path, "-o", "stripped")
    script = f'mount --bind stripped {path} && exec "$@"'
    board = via_script(f'exec unshare -m sh -c {shlex.quote(script)} - "$@"')
    sonde.record(*board, "--symbols", folder, path, "7")
    assert sonde.calls("user")["leaf"] == 7

    shutil.copy(program("busy.c", "-O1"), sonde.folder / "stripped")
    shutil.copy(program("known.c"), path)
    sonde.record(*board, path, "9")
    edges = {(edge["caller"], edge["callee"]): edge for edge in sonde.json("graph")["edges"]}
    assert edges["hot_loop", "leaf"]["calls"] == 9 and edges["hot_loop", "leaf"]["static"]


def test_keep_slow_reduces_on_the_board(sonde: Sonde) -> None:
    rules = ["--keep-slow", "step=50ms", "--keep-slow", "clock_nanosleep=50ms"]
    sonde.record(*via(), *rules, program("long_run.c"), "steps", "1000")
    assert sonde.calls("user")["leaf"] == 250_000
    slow = {call["function"] for call in sonde.json("why")["calls"]}
    assert "step" in slow and ("clock_nanosleep" in slow or not sonde.calls("syscall"))
    assert "detour" in sonde.text("why", "--function", "step")

    sonde.record(*via_link(), "--last", "1ms", program("busy.c"), "10000000")
    assert sonde.calls("user")["leaf"] == 10_000_000
    assert (sonde.folder / "received").stat().st_size < 500_000


def test_slow_link_only_slows_the_program(sonde: Sonde) -> None:
    sonde.record(*via(), program("busy.c"), "1")
    outcome = sonde.record(*via_link(700_000), program("busy.c"), "4000000")
    sonde.assert_whole()
    assert sonde.calls("user")["leaf"] == 4_000_000
    assert re.search(r"the link slowed the program: .* \d", outcome.messages)
    assert sonde.json("report")["tracer_ns"] > 200_000_000


@needs_kernel
def test_slow_link_loses_none_of_the_kernels_events(sonde: Sonde) -> None:
    sonde.record(*via(), program("faulty.c"), "1")
    outcome = sonde.record(*via_link(300_000), program("faulty.c"), "12000")
    sonde.assert_whole()
    assert sonde.calls("user")["touch"] == 12_000
    assert sonde.calls("kernel")["page_fault"] >= 12_000 * 16
    assert "the link slowed the program" in outcome.messages


@pytest.mark.slow
def test_second_interrupt_gives_up_a_stuck_link(sonde: Sonde) -> None:
    def offers_way_out() -> bool:
        process.send_signal(signal.SIGINT)
        time.sleep(0.5)
        return "another Ctrl-C gives it up" in (sonde.folder / "stderr").read_text()

    command: list[Argument] = [program("busy.c"), "1000", "", "go"]
    with sonde.start("record", *via_link(), "--link-timeout=1h", *command) as process:
        try:
            sonde.await_text("stdout", "done")
            (sonde.folder / "freeze").touch()
            time.sleep(3)
            wait_until(offers_way_out, "it has noticed the silence")
            process.send_signal(signal.SIGINT)
            assert process.wait() == 125
        finally:
            (sonde.folder / "go").touch()
            (sonde.folder / "cut").touch()
    assert "Ctrl-C gave it up" in (sonde.folder / "stderr").read_text()
    assert not sonde.json("info")["complete"]
    wait_until(lambda: not recorders(sonde), "the recorder has left")


def test_output_that_the_link_cuts_off_is_an_error(sonde: Sonde) -> None:
    """Nobody reads, so the output's end is still on the board when the trace's has arrived."""
    script = '"$@" | { until [ -e cut ]; do sleep .1; done; sleep 1; cat; }'
    sonde.wrapper = ["bash", "-o", "pipefail", "-c", script, "-"]
    fill = "timeout 1 cat /dev/zero; echo >ended"
    with sonde.start("record", *via_link(), "sh", "-c", fill) as process:
        try:
            wait_until((sonde.folder / "ended").exists, "the program has ended")
            sonde.wrapper = []
            wait_until(lambda: sonde.json("info")["complete"], "the trace is whole")
        finally:
            (sonde.folder / "cut").touch()
        assert process.wait() == 125
    assert "output may lack its end" in (sonde.folder / "stderr").read_text()


def test_half_sent_recorder_leaves_nothing(sonde: Sonde) -> None:
    board = via_script('dd bs=1 count=9000 2>/dev/null | "$@"')
    outcome = sonde.run("record", *board, "--target-dir", "board", "true")
    assert outcome.status == 125 and "arrived damaged" in outcome.messages
    assert not list((sonde.folder / "board").iterdir())


@pytest.mark.parametrize("flaw, options", [("cut", ["--last=1s"]), ("freeze", []), ("garble", [])])
def test_lost_link(sonde: Sonde, flaw: str, options: list[str]) -> None:
    def is_in_trace() -> bool:
        return b'"leaf"' in sonde.run("report", "--format=json").stdout

    script = f"{program('busy.c')} 1000 '' go; touch finished"
    patience = ["--link-timeout=2s"] if flaw == "freeze" else []
    with sonde.start("record", *via_link(), *options, *patience, "sh", "-c", script) as process:
        try:
            wait_until(is_in_trace, "the calls have arrived")
            (sonde.folder / flaw).touch()
            assert process.wait() == 125
            wait_until(lambda: not recorders(sonde), "the recorder has left")
        finally:
            (sonde.folder / "go").touch()
            (sonde.folder / "cut").touch()
    assert "the link to board was lost" in (sonde.folder / "stderr").read_text()
    assert not sonde.json("info")["complete"] and sonde.calls("user")["leaf"] > 0
    wait_until((sonde.folder / "finished").exists, "the program has run to its end")


def test_recorders_fit_two_megabytes(binary: Path) -> None:
    files = list(binary.parent.glob("../lib/sonde/recorder-*"))
    if any(b"libasan" in file.read_bytes() for file in files):
        pytest.skip("a sanitized recorder is neither static nor small")
    assert files and all(file.stat().st_size <= 2_000_000 for file in files)


def test_libtraceevent_needs_what_is_left_out_only_where_it_is_not_called() -> None:
    """See src/target/stand_ins.c."""
    archive = subprocess.check_output([tool("gcc"), "-print-file-name=libtraceevent.a"], text=True)
    listing = subprocess.check_output([tool("objdump"), "-dr", archive.strip()], text=True)
    functions = re.findall(r"^\w+ <(\w+).*>:\n((?:.+\n)+)", listing, re.M)
    callers = {name for name, code in functions if re.search(r"R_.*(sscanf|dlopen)", code)}
    assert callers == {"tep_parse_kallsyms", "tep_parse_saved_cmdlines", "load_plugin"}


@pytest.mark.parametrize(
    "name, slow", [("crew", None), ("crew", "leaf=10us"), ("sqlite", "sqlite3BtreeInsert=3us")]
)
def test_recorder_fits_sixteen_megabytes(sonde: Sonde, name: str, slow: str | None) -> None:
    def kilobytes(process: Path) -> int:
        """The most that it has held, and its perf buffers, which the kernel counts apart."""
        status = dict(re.findall(r"(\w+):\s*(\d+)", (process / "status").read_text()))
        if status["Threads"] == "1":  # A helper. Its code is the recorder's own pages.
            return int(status["RssAnon"])
        if "asan" in (maps := (process / "maps").read_text()):
            pytest.skip("a sanitized recorder is not small")
        buffers = re.findall(r"^(\w+)-(\w+) .*perf_event", maps, re.M)
        mapped = sum(int(end, 16) - int(begin, 16) for begin, end in buffers)
        return int(status["VmHWM"]) + mapped // 1024

    options = ["--last=1s", f"--keep-slow={slow}"] if slow else []
    command: list[Argument] = [program("crew.c"), "2000000", "go"]
    if name == "sqlite":  # Thousands of call sites and paths. The peak is in writing them out.
        sqlite = program(ROOT / "bench/workloads/sqlite.c", "-l:libsqlite3.a", "-lm")
        command = ["sh", "-c", f"{sqlite} 0.3; exec {program('busy.c')} 1 '' go"]
    with sonde.start("record", *via(), *options, *command) as process:
        try:
            sonde.await_text("stdout", "done")
            if slow:
                process.send_signal(signal.SIGUSR1)
                sonde.await_text("stderr", "saved a snapshot")
            sizes = [kilobytes(each) for each in recorders(sonde)]
        finally:
            (sonde.folder / "go").touch()
        assert process.wait() == 0
    assert sonde.calls("user")["leaf"] == (8_000_000 if name == "crew" else 1)
    assert sizes and sum(sizes) * 1024 <= 16_000_000, sizes


@needs_kernel
def test_doctor(sonde: Sonde) -> None:
    diagnosis = sonde.json("doctor", *via())
    assert diagnosis == sonde.json("doctor")
    assert all(diagnosis["layers"][layer]["available"] for layer in LAYERS)
