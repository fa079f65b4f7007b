"""record -p and --duration."""

import contextlib
import errno
import os
import random
import re
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterator, Sequence

import pytest

from e2e.harness import LOCAL_RSH, Sonde, needs_kernel, needs_mount, program, tool, wait_until
from support.board import Board
from support.process import Argument, group_of

HOOK_BYTES = 3 * 16  # At most, of the patches that may have to stay for unwinders.
BRIEFLY = ["--duration", "20ms"]
ENDLESS = ["--duration", "100s"]


class Server:
    """A process of programs/server.c or sleepers.c, which first prints its id."""

    def __init__(self, process: "subprocess.Popen[bytes]"):
        self.process = process
        self.pid = self.line()

    def line(self) -> str:
        assert self.process.stdout
        line = self.process.stdout.readline().decode().strip()
        assert line, f"it has ended with {self.process.wait()}"
        return line

    def tell(self, command: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(command.encode())
        self.process.stdin.flush()

    def ask(self, command: str) -> int:
        self.tell(command)
        return int(self.line())

    def status(self, field: str) -> str:
        found = re.search(rf"^{field}:\s*(\S+)", Path(f"/proc/{self.pid}/status").read_text(), re.M)
        return found[1] if found else ""

    def assert_unharmed(self, changed: int = 0) -> None:
        assert self.ask("w") == 0
        assert self.ask("c") <= changed


@contextlib.contextmanager
def running(sonde: Sonde, *command: Argument) -> Iterator[Server]:
    process = subprocess.Popen(
        [*sonde.wrapper, *command],
        cwd=sonde.folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    with process, group_of(process):
        yield Server(process)


def server(*flags: str, compiler: str = "gcc") -> Path:
    return program("server.c", "-pthread", *flags, compiler=compiler)


@contextlib.contextmanager
def attached(sonde: Sonde, pid: str, *options: str, status: int = 0) -> Iterator[None]:
    """Ends the recording as Ctrl-C does, unless the process has ended it."""
    with sonde.start("record", "-p", pid, *options) as recorder:
        sonde.await_text("stderr", "recording process|cannot attach")
        yield
        if status == 0:
            recorder.send_signal(signal.SIGINT)
        assert recorder.wait(60) == status, (sonde.folder / "stderr").read_text()


def assert_rooted(sonde: Sonde, library: bool = True) -> None:
    tree = sonde.tree()
    paths = set(tree.paths.values())
    assert tree.calls("worker", "work", "job", "step", "risky", "twice", "mix") > 0
    assert {path[0] for path in paths if "mix" in path} == {"worker"} or not library
    assert tree.calls("worker") == tree.calls("work") == 0  # They began before.
    assert tree.calls("serve", "answer", "await_progress") == 1
    if library:
        assert any(path[-2:] == ("main", "pthread_join") for path in paths)
        assert tree.calls("serve", "read", "read") >= 1


@pytest.mark.parametrize("options", [[], ["--target", "board", "--rsh", LOCAL_RSH]])
def test_open_frames_are_named_and_the_code_is_restored(sonde: Sonde, options: list[str]) -> None:
    sonde.wrapper = ["env", f"TMPDIR={sonde.folder}", f"XDG_CACHE_HOME={sonde.folder}"]
    with running(sonde, server(), "2") as process:
        with attached(sonde, process.pid, "--skip", "changed_bytes", *options):
            process.ask("w")
            assert process.ask("c") > 0
        process.assert_unharmed()
    assert_rooted(sonde)
    assert sonde.json("info")["lost_events"] == 0
    assert "unknown" not in sonde.run("check", "--budget", "max(job) < 100s").output


def test_an_ordinary_user_can_attach(unprivileged: Sonde) -> None:
    binary = shutil.copy(server(), unprivileged.folder)
    with running(unprivileged, binary, "1") as process:
        os.unlink(binary)
        with attached(unprivileged, process.pid):
            process.ask("w")
        process.assert_unharmed()
    assert_rooted(unprivileged)


@pytest.mark.parametrize(
    "workers, rounds", [(2, 9), pytest.param(8, 200, marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_rounds_leave_the_process_as_it_was(sonde: Sonde, workers: int, rounds: int) -> None:
    variants: list[list[str]] = [[], ["--only", "twice"], ["--layers", "user"]]
    sizes = []
    with running(sonde, server(), str(workers)) as process:
        for round in range(rounds):
            sonde.record("-p", process.pid, *BRIEFLY, *variants[round % len(variants)])
            process.assert_unharmed()
            sizes.append([int(process.status(field)) for field in ("VmSize", "RssAnon")])
    settled = sizes[2 * len(variants) - 1]
    assert sizes[-1][0] == settled[0] and sizes[-1][1] <= settled[1] + 64, sizes


@pytest.mark.parametrize("compiler", ["gcc", "g++"])
@pytest.mark.parametrize("rounds", [3, pytest.param(40, marks=pytest.mark.slow)])
def test_signal_handlers_return_to_code_that_changed(
    sonde: Sonde, compiler: str, rounds: int
) -> None:
    with running(sonde, server(compiler=compiler), "3", "churn") as process:
        for _ in range(rounds):
            process.ask("p")
            with attached(sonde, process.pid):
                process.ask("u")
                process.ask("w")
                process.ask("p")
            process.ask("u")
            process.assert_unharmed(HOOK_BYTES)


def kill_at_calls(sonde: Sonde, process: Server, call: str, counts: Sequence[int]) -> None:
    """strace ends the recorder as it begins a chosen system call."""
    for count in counts:
        inject = f"inject={call}:signal=KILL:when={count}"
        strace = [tool("strace"), "-o", "/dev/null", "-e", f"trace={call}", "-e", inject]
        sonde.untraced(
            *strace, sonde.binary, "record", "-p", process.pid, *BRIEFLY, "--layers=user"
        )
        assert process.ask("w") == 0, f"after {call} {count}"


@pytest.mark.parametrize("compiler", ["gcc", "g++"])
@pytest.mark.parametrize("kills", [3, pytest.param(40, marks=pytest.mark.slow)])
def test_the_recorder_can_be_killed_at_any_moment(sonde: Sonde, compiler: str, kills: int) -> None:
    chance = random.Random(kills)
    with running(sonde, server(compiler=compiler), "2") as process:
        for _ in range(kills):
            # The first kills leave patches, which the next recorder is then killed in removing.
            kill_at_calls(sonde, process, "ptrace", [chance.randrange(1, 400)])
            kill_at_calls(sonde, process, "pwrite64", [chance.randrange(1, 60)])
        with attached(sonde, process.pid):
            process.ask("w")
        process.assert_unharmed(HOOK_BYTES if compiler == "g++" else 0)
    assert sonde.tree().calls("job", "step", "risky", "twice", "mix") > 0


def test_a_program_whose_recorder_was_killed_can_be_attached_to(sonde: Sonde) -> None:
    with running(sonde, sonde.binary, "record", "-o", "first.sonde", server(), "2") as process:
        refused = sonde.run("record", "-p", process.pid, *BRIEFLY)
        assert refused.status == 125 and "another sonde is recording it" in refused.messages
        process.process.kill()
        process.process.wait()
        with attached(sonde, process.pid):
            process.ask("w")
    assert_rooted(sonde)


def assert_woke_on_time(
    lines: list[str], limit_ms: int, exact: Sequence[str], slack_ms: int
) -> None:
    errors = {"futex": errno.ETIMEDOUT, "sigtimedwait": errno.EAGAIN, "recv": errno.EAGAIN}
    for name, result, error, took_ms in map(str.split, lines):
        assert (int(result), int(error)) == ((-1, errors[name]) if name in errors else (0, 0)), name
        assert int(took_ms) >= limit_ms - 10, name
        assert name not in exact or int(took_ms) < limit_ms + slack_ms, name


@pytest.mark.parametrize("alone", [[], pytest.param(["nanosleep"], marks=pytest.mark.slow)])
def test_blocked_calls_keep_their_results_and_deadlines(sonde: Sonde, alone: list[str]) -> None:
    with running(sonde, program("sleepers.c", "-pthread"), "1500", *alone) as process:
        time.sleep(0.6)
        sonde.record("-p", process.pid, *ENDLESS)
        lines = [process.line() for _ in range(1 if alone else 7)]
    assert_woke_on_time(lines, 1500, ["nanosleep", "poll", "select", "futex"], 550)
    assert sonde.tree().calls("sleeper", "in_nanosleep", "nanosleep", "clock_nanosleep") == 1


def test_children_libraries_and_programs_are_followed_and_left(sonde: Sonde) -> None:
    with running(sonde, server(), "0") as process:
        with attached(sonde, process.pid, "--inside", "libz"):
            assert process.ask("l") == 0x620062
            assert [process.ask("r"), int(process.line())] == [0, 0]
            child = max(process.ask("f"), int(process.line()))
        os.kill(child, signal.SIGUSR2)
        assert process.line() == "0"
        process.assert_unharmed()
        assert process.ask("l") == 0x620062
    tree = sonde.tree()
    assert tree.calls("use_library", "adler32") == 1
    assert tree.calls("serve", "answer", "start_child", "job") == 1
    assert sonde.calls("syscall")["execve"] == 2


@pytest.mark.parametrize("state", ["stopped", "leaderless", "locked"])
def test_odd_states(sonde: Sonde, state: str) -> None:
    if state == "locked" and os.geteuid() != 0:
        pytest.skip("to lock all needs root")
    with running(sonde, server(), "1", state) as process:
        if state == "stopped":
            process.process.send_signal(signal.SIGSTOP)
            sonde.record("-p", process.pid, *BRIEFLY)
        with attached(sonde, process.pid):
            if state == "stopped":
                wait_until(lambda: process.status("State") == "T", "it is stopped again")
                process.process.send_signal(signal.SIGCONT)
            process.ask("w")
        process.assert_unharmed()
    assert sonde.tree().calls("worker", "work", "job") > 0


@needs_mount
def test_a_process_in_other_namespaces(sonde: Sonde) -> None:
    script = f"mount -t tmpfs none . && cd $PWD && cp {server()} . && exec ./server 1 churn"
    unshare = ["unshare", "--mount", "--ipc", "--pid", "--fork", "--mount-proc"]
    with running(sonde, *unshare, "sh", "-c", script) as process:
        outer = process.process.pid
        pid = Path(f"/proc/{outer}/task/{outer}/children").read_text().strip()
        with attached(sonde, pid):
            process.ask("w")
            wait_until(lambda: sonde.trace.stat().st_size > 20_000, "something is recorded")
        process.assert_unharmed()
    assert sonde.tree().calls("worker", "work", "job") > 0
    assert sonde.tree().calls("brief", "job") > 0


@needs_kernel
def test_kernel_events_of_every_thread_and_bounded_recordings(sonde: Sonde) -> None:
    with running(sonde, server(), "0", "churn") as process:
        with attached(sonde, process.pid, "--keep-slow", "set_parking=1ns", "--last", "1s"):
            process.ask("u")
    tree = sonde.tree()
    assert tree.calls("serve", "read", "read", "sched:blocked") >= 1
    assert tree.calls("main", "pthread_join", "futex", "sched:blocked") == 1
    assert [
        call["function"]
        for call in sonde.json("why", "--over", "1ns", "--function", "set_parking")["calls"]
    ] == ["set_parking"]


@pytest.mark.parametrize("stripped", [False, True])
def test_static_programs(sonde: Sonde, stripped: bool) -> None:
    flags = ["-static", "-DSTATIC", *["-s"] * stripped]
    with running(sonde, server(*flags, compiler="g++"), "1") as process:
        with attached(sonde, process.pid):
            process.ask("w")
        process.assert_unharmed(0 if stripped else HOOK_BYTES)
    assert ("counted, but not timed" in sonde.text("info")) == stripped
    assert sum(sonde.calls("user").values()) > 1000


def aftermath() -> Path:
    return program("aftermath.cpp", "-pthread", compiler="g++")


@pytest.mark.parametrize("act", ["parked", "away", "rewrite"])
def test_what_began_while_attached_outlasts_it(sonde: Sonde, act: str) -> None:
    with running(sonde, aftermath(), act) as process:
        with attached(sonde, process.pid, "--only", "switch_and_throw", "--layers", "user"):
            assert process.ask(".") == 1
        assert process.ask(".") == 2
    assert ("keeps its patches" in sonde.text("info")) == (act == "rewrite")


@pytest.mark.slow  # It measures a rate, which wants a quiet machine.
def test_threads_that_queue_for_the_recorder_sleep(sonde: Sonde) -> None:
    def switches() -> int:
        files = Path(f"/proc/{process.pid}/task").glob("*/status")
        return sum(int(re.findall(r"\nvoluntary\S+\s+(\d+)", f.read_text())[0]) for f in files)

    with running(sonde, aftermath(), "crowd") as process:
        with sonde.start("record", "-p", process.pid, "--layers", "user,syscall") as recorder:
            sonde.await_text("stderr", "recording process")
            recorder.send_signal(signal.SIGSTOP)
            wait_until(lambda: os.waitpid(recorder.pid, os.WUNTRACED), "it has stopped")
            before, began = switches(), time.monotonic()
            process.tell(".")
            time.sleep(0.3)
            rate = (switches() - before) / (time.monotonic() - began)
            recorder.send_signal(signal.SIGCONT)
            assert process.line() == "1"
    assert rate < 300 * 50


@pytest.mark.slow
def test_a_thread_that_stops_too_late_is_let_go(sonde: Sonde) -> None:
    source = sonde.folder / "late.c"
    source.write_text("#include <unistd.h>\nint main() { vfork() ? 0 : sleep(8); _exit(3); }")
    assert sonde.run("record", "--duration", "1s", program(source)).status == 3


def test_the_status_is_the_process_s_own(sonde: Sonde) -> None:
    with running(sonde, server(), "0") as process, attached(sonde, process.pid, status=7):
        process.tell("7")
    assert sonde.json("info")["complete"]


def test_duration_of_a_program_that_sonde_starts(sonde: Sonde) -> None:
    script = "while [ ! -e go ]; do sleep 0.01; done; exit 3"
    with sonde.start("record", *BRIEFLY, "sh", "-c", script) as recorder:
        sonde.await_text("stderr", "the recording has ended")
        (sonde.folder / "go").touch()
        assert recorder.wait(60) == 3
    assert sonde.json("info")["complete"] and sonde.calls("syscall")["execve"] <= 3


def assert_refused(sonde: Sonde, pid: str, *texts: str) -> None:
    outcome = sonde.run("record", "-p", pid, *BRIEFLY)
    assert outcome.status == 125 and not sonde.trace.exists()
    assert all(text in outcome.messages for text in texts), outcome.messages


def test_refusals_name_their_cause(sonde: Sonde, unprivileged: Sonde) -> None:
    assert_refused(sonde, "99999999", "no such process")
    assert sonde.run("record", "-p", "1", "true").status != 0
    with running(sonde, tool("strace"), "-o", "/dev/null", server(), "0") as process:
        assert_refused(sonde, process.pid, "another tracer", "strace")
    with running(sonde, server(), "0", "sandboxed") as process:
        assert_refused(sonde, process.pid, "seccomp")
        process.assert_unharmed()
    with running(
        unprivileged, shutil.copy(server(), unprivileged.folder), "0", "secret"
    ) as process:
        assert_refused(unprivileged, process.pid, "not dumpable", "sudo")
    if os.geteuid() == 0:
        with running(sonde, server(), "0") as process:
            assert_refused(unprivileged, process.pid, "another user", "sudo")


def test_a_temporary_signal_mask_is_spared_on_an_old_kernel(sonde: Sonde) -> None:
    script = "$SIG{USR1} = sub { exit 7 }; sigsuspend(POSIX::SigSet->new)"
    with subprocess.Popen([tool("perl"), "-MPOSIX", "-e", script]) as perl:
        try:
            waits = Path(f"/proc/{perl.pid}/wchan")
            wait_until(lambda: "sigsuspend" in waits.read_text(), "it waits")
            sonde.wrapper = [tool("setarch"), "--uname-2.6"]
            assert_refused(sonde, str(perl.pid), "temporary signal mask", "5.1")
            perl.send_signal(signal.SIGUSR1)
            assert perl.wait(60) == 7
        finally:
            perl.kill()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["arm64", "arm64-bti", "armhf", "armel", "i386", "armhf-on-arm64"])
def test_on_a_board(sonde: Sonde, boards: Callable[[str], Board], name: str) -> None:
    board = boards(name)
    flags = ["-mbranch-protection=standard"] if name == "arm64-bti" else []
    plain, throwing = (server(*flags, compiler=f"{board.triple}-{cc}") for cc in ("gcc", "g++"))
    for binary in (plain, throwing):
        command = shlex.join([str(board.put(binary) / binary.name), "2"])
        with running(sonde, *board.rsh, board.host, command) as process:
            for round in range(3):
                with attached(sonde, process.pid, *board.target):
                    process.ask("w")
                    if round == 1:
                        process.ask("p")
                process.ask("u")
                process.assert_unharmed(HOOK_BYTES)
                assert_rooted(sonde)
            process.tell("0")
            process.process.wait(60)  # dropbear loses a status when two commands end at once.

    sleepers = program("sleepers.c", "-pthread", compiler=f"{board.triple}-gcc")
    for alone in ("", "nanosleep"):
        command = shlex.join([str(board.put(sleepers) / sleepers.name), "12000", *alone.split()])
        with running(sonde, *board.rsh, board.host, command) as process:
            time.sleep(3)
            sonde.record("-p", process.pid, "--duration", "1s", *board.target)
            lines = [process.line() for _ in range(1 if alone else 7)]
            process.process.wait(60)
        assert_woke_on_time(lines, 12000, ["nanosleep", "poll", "select", "futex"], 2900)
