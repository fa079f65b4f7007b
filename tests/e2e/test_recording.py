"""The options, statuses and messages of `record`, the bare form and `doctor`."""

import csv
import io
import os
import re
import shutil
import signal

import pytest

from e2e.harness import LAYERS, Sonde, needs_kernel, needs_mount, program


def test_summary_is_short_and_names_the_next_command(sonde: Sonde) -> None:
    outcome = sonde.record(program("known.c"))
    assert outcome.output == "done\n"
    assert "sonde report" in outcome.messages and len(outcome.messages.splitlines()) <= 12


def test_bare_form_reports_on_standard_error(sonde: Sonde) -> None:
    outcome = sonde.succeed(program("known.c"))
    assert outcome.output == "done\n" and "usleep" in outcome.messages
    assert sonde.calls("user")["outer"] == 3
    assert sonde.run("sh", "-c", "exit 7").status == 7
    assert sonde.run("no-such-program").status == 127


@pytest.mark.parametrize("prefix", [[], ["record"], ["record", "--"]], ids=str)
def test_arguments_arrive_exactly(sonde: Sonde, prefix: list[str]) -> None:
    arguments = ["-o", "--help", "", "a b", "--", "$HOME*", "é\n", "[a,b]"]
    assert sonde.text(*prefix, "printf", "<%s>", *arguments) == "".join(f"<{a}>" for a in arguments)


@pytest.mark.parametrize(
    "script, status",
    [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", 143), ("kill -KILL $$", 137)],
)
def test_status_is_the_programs(sonde: Sonde, script: str, status: int) -> None:
    assert sonde.run("record", "sh", "-c", script).status == status
    assert sonde.json("info")["complete"]


@pytest.mark.parametrize(
    "arguments, status, named",
    [
        ("no-such-program", 127, "no-such-program"),
        ("./no-such-program", 127, "no-such-program"),
        ("./plain.txt", 126, "plain.txt"),
        ("/", 126, "/"),
        ("-o no/such/folder touch ran", 125, "no/such/folder"),
        ("--layers user,attic touch ran", 125, "attic"),
        ("--event no_such:event touch ran", 125, "no_such"),
        ("--event colonless touch ran", 125, "colonless"),
        ("--no-such-option touch ran", 125, "--no-such-option"),
        ("", 125, ""),
    ],
)
def test_failed_start_keeps_the_earlier_trace(
    sonde: Sonde, arguments: str, status: int, named: str
) -> None:
    (sonde.folder / "plain.txt").write_text("text\n")
    sonde.trace.write_text("the earlier trace")
    outcome = sonde.run("record", *arguments.split())
    assert outcome.status == status
    assert outcome.stderr and named in outcome.messages and not outcome.stdout
    assert sonde.trace.read_text() == "the earlier trace"
    assert sorted(os.listdir(sonde.folder)) == ["plain.txt", "trace.sonde"]


def test_trace_is_for_its_owner_only(sonde: Sonde) -> None:
    sonde.trace.touch()
    sonde.trace.chmod(0o666)
    sonde.wrapper = ["sh", "-c", 'umask 0; exec "$@"', "sh"]
    sonde.record("true")
    assert sonde.trace.stat().st_mode & 0o777 == 0o600


def test_only(sonde: Sonde) -> None:
    sonde.record("--only", "inn*", "--only", "main", program("known.c"))
    assert dict(sonde.calls("user")) == {"main": 1, "inner": 19}
    assert sonde.tree().calls("main", "inner") == 12


def test_skip(sonde: Sonde) -> None:
    sonde.record("--skip", "out?r", "--skip", "fwrite", program("known.c"))
    tree = sonde.tree()
    assert tree.calls("outer") == tree.calls("fwrite") == 0
    assert tree.calls("main", "inner") == 12
    outcome = sonde.run("report", "--function", "outer")
    assert "--skip" in outcome.messages + outcome.output


@pytest.mark.parametrize(
    "layers",
    [
        "user",
        "library",
        "user,library",
        "syscall",
        "user,syscall",
        pytest.param("kernel", marks=needs_kernel),
    ],
)
def test_layers(sonde: Sonde, layers: str) -> None:
    sonde.record("--layers", layers, program("known.c"))
    states = sonde.json("info")["layers"]
    assert {name for name in LAYERS if states[name]["recorded"]} == set(layers.split(","))
    assert {row["layer"] for row in sonde.rows()} == set(layers.split(","))


@needs_kernel
def test_faults_are_shown_by_function_without_patching(sonde: Sonde) -> None:
    sonde.record("--layers", "syscall,kernel", program("known.c"))
    assert "touch_pages" in sonde.text("tree") + sonde.text("report", "--function", "page_fault")


@needs_kernel
def test_extra_tracepoint(sonde: Sonde) -> None:
    sonde.record("--event", "task:task_rename", program("known.c"))
    below = sonde.tree().below("pthread_setname_np")
    assert [node["calls"] for node in below if "task_rename" in node["name"]] == [1]


def test_inside_libc(sonde: Sonde) -> None:
    sonde.record_unchanged(program("known.c"), options=["--inside", "libc"])
    tree = sonde.tree()
    assert tree.calls("save", "fwrite") == 3 and tree.calls("fwrite", "fwrite") == 0
    assert any("xsputn" in node["name"] for node in tree.below("fwrite"))
    sonde.assert_whole(0.999)


def test_inside_a_library_that_never_loads_is_reported(sonde: Sonde) -> None:
    assert "libnowhere" in sonde.run("record", "--inside", "libnowhere", "true").messages


@needs_kernel
def test_the_tracers_work_is_not_the_programs(sonde: Sonde) -> None:
    """The recorder is stopped, so that the program fills its ring and has to wait."""
    with sonde.start("record", program("busy.c"), "20000000", "go") as recorder:
        sonde.await_text("stdout", r"ready")
        recorder.send_signal(signal.SIGSTOP)
        (sonde.folder / "go").touch()
        sonde.prepare("sleep", "0.5")
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait(120) == 0
    below = sonde.tree().below("hot_loop")
    assert sum(node["calls"] for node in below if node["name"] == "leaf") == 20_000_000
    own = {"page_fault", "sched:blocked"}
    assert [node for node in below if node["layer"] == "syscall" or node["name"] in own] == []
    assert any(node["name"].startswith("irq:") for node in below)


@needs_kernel
def test_patching_adds_no_faults(sonde: Sonde) -> None:
    sonde.record("--layers", "kernel", program("lifecycle.c"))
    unpatched = sonde.calls("kernel")["page_fault"]
    sonde.record(program("lifecycle.c"))
    assert unpatched * 0.5 <= sonde.calls("kernel")["page_fault"] <= unpatched * 1.1


def test_missing_layers_are_named(unprivileged: Sonde) -> None:
    summary = unprivileged.record(shutil.copy(program("known.c"), unprivileged.folder)).messages
    assert unprivileged.tree().calls("main", "outer", "save", "fwrite") == 3
    layers = unprivileged.json("info")["layers"]
    lacking = [name for name in LAYERS if not layers[name]["recorded"] or layers[name]["reason"]]
    assert "kernel" in lacking
    readers = [["report"], ["tree"], ["flow", "--function", "save"], ["info"], ["doctor"]]
    outcomes = [unprivileged.succeed(*command) for command in readers]
    for text in [summary, *(outcome.output + outcome.messages for outcome in outcomes)]:
        assert all(name in text for name in lacking) and re.search("sudo|sysctl", text), text
    for name in lacking:
        if not layers[name]["recorded"]:
            refused = unprivileged.run("record", "--layers", name, "echo", "ran")
            assert refused.status == 125 and name in refused.messages and not refused.stdout


def test_doctor_covers_every_layer(sonde: Sonde) -> None:
    text = sonde.text("doctor")
    assert all(layer in text for layer in LAYERS)


@needs_kernel
def test_tracefs_stays_unmounted(sonde: Sonde) -> None:
    """In a namespace of the test's own, whose mounts are shared so that a leak would show."""
    script = """umount --all --lazy --types tracefs,debugfs; mount --make-rshared /
                "$@" && ! grep tracefs /proc/self/mounts"""
    sonde.prepare("unshare", "--mount", "sh", "-c", script, "sh", sonde.binary, "record", "true")
    assert sonde.calls("syscall")["exit_group"] == 1


@needs_mount
def test_shared_memory_folder_may_be_full(sonde: Sonde) -> None:
    script = 'mount -t tmpfs -o size=4k none /dev/shm && echo >/dev/shm/full && exec "$@"'
    sonde.wrapper = ["unshare", "--mount", "sh", "-c", script, "sh"]
    sonde.record_unchanged(program("known.c"))
    assert sonde.calls("user")["inner"] == 19


@needs_kernel
def test_recorder_in_a_pid_namespace(sonde: Sonde) -> None:
    sonde.wrapper = ["unshare", "--pid", "--fork", "--mount-proc"]
    sonde.record_unchanged(program("known.c"))
    assert sonde.tree().calls("save", "fwrite", "write") == 3


def test_two_recorders_at_once(sonde: Sonde) -> None:
    with sonde.start("record", "-o", "first", program("busy.c"), "1000", "go") as first:
        sonde.await_text("stdout", "ready")
        sonde.record("-o", "second", program("busy.c"), "2000")
        (sonde.folder / "go").touch()
        assert first.wait(60) == 0
    assert sonde.tree("first").calls("hot_loop", "leaf") == 1000
    assert sonde.tree("second").calls("hot_loop", "leaf") == 2000


def test_odd_names_stay_text(sonde: Sonde) -> None:
    name = os.fsdecode(b'odd,"name"\x1b[31m\n\xff')
    sonde.prepare("objcopy", f"--redefine-sym=outer={name[:-2]}\udcff", program("known.c"), name)
    summary = sonde.record(f"./{name}", name).stderr
    readers = [["report"], ["report", "--by", "thread"], ["tree"], ["flow", "--function", "main"]]
    for command in [*readers, ["info"]]:
        assert "\x1b" not in sonde.succeed(*command).stdout.decode("utf-8")
        assert sonde.json(*command)["lost_events"] == 0
    assert "\x1b" not in summary.decode("utf-8")
    table = csv.DictReader(io.StringIO(sonde.text("report", "--format", "csv")))
    assert [row["calls"] for row in table if row["name"].startswith('odd,"name"')] == ["3"]
