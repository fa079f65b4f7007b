"""System calls by probes, the tracepoints behind them, and recording without root."""

import os
import platform
import pwd
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, Iterator

import pytest

from e2e import oracles
from e2e.harness import Sonde, jpeg_decoder, needs_kernel, needs_mount, program, tool
from support import privilege
from support.process import Argument

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="to become another user needs root")
# How often a thread has to wait or look again is a matter of timing.
WAITING = ("futex", "sched_yield", "pread64")


@pytest.fixture
def public(sonde: Sonde) -> Iterator[Sonde]:
    """A copy of the command, in a folder that any user can reach."""
    with tempfile.TemporaryDirectory(prefix="sonde-") as folder:
        os.chmod(folder, 0o777)
        yield Sonde(Path(shutil.copy(sonde.binary, folder)), Path(folder))


@pytest.fixture
def nobody(public: Sonde) -> Sonde:
    public.wrapper = [*privilege.AS_NOBODY] if os.geteuid() == 0 else []
    return public


def bring(sonde: Sonde, *words: Argument) -> list[Argument]:
    return [shutil.copy(each, sonde.folder) if isinstance(each, Path) else each for each in words]


def awkward(sonde: Sonde, act: str, compiler: str = "gcc") -> list[Argument]:
    return bring(sonde, program("syscalls.c", compiler=compiler), act)


def steady(counts: Counter[str], *unsteady: str) -> dict[str, int]:
    return {name: count for name, count in counts.items() if name not in (*WAITING, *unsteady)}


def events(sonde: Sonde, function: str, name: str) -> list[Any]:
    flow = sonde.json("flow", "--function", function)["events"]
    return [event for event in flow if event["name"] == name]


def assert_probes_sufficed(sonde: Sonde) -> None:
    assert "system calls of" not in sonde.text("info")
    assert sonde.json("info")["lost_events"] == 0


def test_real_programs_equal_strace_without_root(nobody: Sonde) -> None:
    commands: list[list[Argument]] = [
        bring(nobody, *jpeg_decoder()),
        [tool("python3"), "-I", "-c", "import json, time; time.process_time()"],
        ["sh", "-c", "cat /etc/passwd | sort | wc -l"],
    ]
    for command in commands:
        expected = oracles.strace(nobody, command)
        nobody.record("--layers", "syscall", "--", *command)
        # The signals of children that end together are merged.
        unsteady = ("rt_sigreturn", "wait4")
        assert steady(nobody.calls("syscall"), *unsteady) == steady(expected, *unsteady)
        assert_probes_sufficed(nobody)


def test_git_commit_equals_strace_without_root(nobody: Sonde) -> None:
    nobody.env = {"PATH": "/usr/bin:/bin", "HOME": str(nobody.folder)}
    nobody.env |= {f"GIT_{who}_DATE": "2020-01-01T00:00Z" for who in ("AUTHOR", "COMMITTER")}
    git = [tool("git"), "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for name in ("one", "two"):
        setup = f"git init -q {name}; cd {name}; echo x >f; touch -d 2020-01-01 f; git add f"
        nobody.prepare("sh", "-c", setup)
    expected = oracles.strace(nobody, [*git, "-C", "one", "commit", "-qm", "first"])
    nobody.record(*git, "-C", "two", "commit", "-qm", "first")
    assert expected["execve"] >= 1
    # mkstemp() draws again if a random number does not suit it.
    assert steady(nobody.calls("syscall"), "getrandom") == steady(expected, "getrandom")
    assert_probes_sufficed(nobody)


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_signals_children_and_seccomp_equal_strace(nobody: Sonde, compiler: str) -> None:
    command = awkward(nobody, "awkward", compiler)
    expected = oracles.strace(nobody, command)
    nobody.record(*command)
    assert expected["rt_sigreturn"] >= 22 and expected["clock_gettime"] >= 30
    assert steady(nobody.calls("syscall")) == steady(expected)
    assert [
        read["result"] for read in events(nobody, "disturbed_read", "read") if "result" in read
    ] == [-4]
    assert_probes_sufficed(nobody)


@pytest.mark.parametrize("source", ["probes", pytest.param("tracepoints", marks=needs_kernel)])
def test_a_restarted_call_counts_once(sonde: Sonde, source: str) -> None:
    command = awkward(sonde, "restart")
    expected = oracles.strace(sonde, command)
    expected["read"] -= 1  # strace lists each attempt.
    sonde.record("--syscalls", source, *command)
    assert steady(sonde.calls("syscall")) == steady(expected)
    assert events(sonde, "disturbed_read", "read")[-1]["result"] == 1
    tree = sonde.tree()
    assert tree.calls("disturbed_read", "read", "feed", "write", "write") == 1


@needs_kernel
def test_tracepoints_take_over_once_code_is_generated(sonde: Sonde) -> None:
    command = awkward(sonde, "generated")
    expected = oracles.strace(sonde, command)
    sonde.record(*command)
    assert expected["getpgrp"] == 50
    assert steady(sonde.calls("syscall")) == steady(expected)
    assert "tracepoints recorded" in sonde.text("info")


@needs_kernel
@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")
def test_a_32_bit_call_of_a_64_bit_program_has_its_own_name(nobody: Sonde) -> None:
    command = bring(nobody, program("int80.c"))
    assert "another convention" in " ".join(nobody.record(*command).messages.split())
    nobody.wrapper = []
    nobody.trace.unlink()
    nobody.record(*command)
    tree = nobody.tree()
    assert tree.calls("narrow_call", "getppid") == tree.calls("main", "getppid", "getppid") == 10


@needs_kernel
@needs_mount
def test_a_child_in_a_new_ipc_namespace_equals_strace(sonde: Sonde) -> None:
    command = ["unshare", "--ipc", "--pid", "--fork", tool("true")]
    expected = oracles.strace(sonde, command)
    sonde.record(*command)
    assert sonde.calls("syscall") == expected


@needs_root
def test_generated_code_is_named_without_tracepoints(nobody: Sonde) -> None:
    messages = nobody.record(*awkward(nobody, "generated")).messages
    assert "made or mapped itself may be missing" in " ".join(messages.split())
    assert nobody.calls("syscall")["getppid"] == 8000


@pytest.mark.parametrize("confinement", ["none", "no perf", "namespace"])
def test_threads_and_children_name_their_files(nobody: Sonde, confinement: str) -> None:
    if confinement == "no perf":
        nobody.wrapper += awkward(nobody, "refuse-perf")
    elif confinement == "namespace":
        if not privilege.can_mount():
            pytest.skip("a PID namespace needs root")
        nobody.wrapper[:0] = ["unshare", "--pid", "--fork", "--mount-proc"]
    nobody.record(*awkward(nobody, "files"))
    layers = nobody.json("info")["layers"]
    assert all(layers[name]["recorded"] for name in ("user", "library", "syscall"))
    assert confinement != "no perf" or not layers["kernel"]["recorded"]
    names = set()
    for call in "123":
        flow = nobody.json("flow", "--function", "reopen", "--call", call)["events"]
        reads = [e for e in flow if e["layer"] == "syscall" and e["name"] == "pread64"]
        assert len(reads) == 300 and len({read["file"] for read in reads}) == 1
        assert reads[0]["bytes"] == len(reads[0]["file"]) - 8
        names.add(reads[0]["file"])
    assert len(names) == 3 and all(
        name in nobody.text("report", "--by", "thread") for name in names
    )
    assert events(nobody, "inherited", "fsync")[-1]["file"] == "/dev/./zero"


@needs_kernel
def test_a_capability_and_a_readable_tracefs_give_the_rest(public: Sonde) -> None:
    command = awkward(public, "generated")
    if public.untraced(tool("setcap"), "cap_perfmon,cap_dac_read_search=ep", public.binary).status:
        pytest.skip("this file system has no capabilities")
    mount = 'mount -t tracefs none /sys/kernel/tracing; exec "$@"'
    public.wrapper = ["unshare", "--mount", "sh", "-c", mount, "-", *privilege.AS_NOBODY]
    public.record(*command)
    public.assert_whole()
    assert public.calls("syscall")["getpgrp"] == 50 and public.calls("kernel")["page_alloc"] > 0


def test_doctor_offers_system_calls_without_perf(nobody: Sonde) -> None:
    nobody.wrapper += awkward(nobody, "refuse-perf")
    layers = nobody.json("doctor")["layers"]
    assert [layers[name]["available"] for name in ("syscall", "kernel")] == [True, False]


@needs_root
def test_under_sudo_the_program_and_the_trace_are_the_callers(public: Sonde) -> None:
    user = pwd.getpwuid(privilege.NOBODY)
    public.env = {**os.environ, "SUDO_UID": str(user.pw_uid), "SUDO_GID": str(user.pw_gid)}
    script = 'echo $(id -ru) $(id -u) $(id -G) "$HOME" $USER "[$SUDO_UID]"'
    output = public.record("--user", "sh", "-c", script).output
    ids = [user.pw_uid, user.pw_uid, *os.getgrouplist(user.pw_name, user.pw_gid)]
    assert output.split() == [*map(str, ids), user.pw_dir, user.pw_name, "[]"]
    assert public.trace.stat().st_uid == user.pw_uid
    assert public.calls("syscall")["execve"] == 3
    assert public.record("id", "-u").output == "0\n"
    assert public.trace.stat().st_uid == user.pw_uid

    public.env = {name: value for name, value in os.environ.items() if "SUDO" not in name}
    refusal = public.run("record", "--user", "true")
    assert refusal.status == 125 and "SUDO_UID" in refusal.messages
