"""`why` and `check`. A busy machine adds slow calls and causes, so each test looks for its own."""

import re
import signal
import time
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

from e2e.harness import ROOT, Sonde, needs_kernel, program
from support import privilege

CONTROL_LOOP = ROOT / "bench/workloads/control_loop.c"
PLANTED = {
    1001: ("lock wait", ["read_setpoint", "pthread_mutex_lock"]),
    3001: ("page faults", ["store_history", "page_fault"]),
    5001: ("rare path", ["update_filter", "recalibrate"]),
}
REPAIRS = {
    "  flush_log();\n  pthread_mutex_unlock(&setpoint_lock);": (
        "  pthread_mutex_unlock(&setpoint_lock);\n  flush_log();"
    ),
    "MAP_ANONYMOUS": "MAP_ANONYMOUS | MAP_POPULATE",
    "if (cycle == 5001) recalibrate();": "if (cycle < 0) recalibrate();",
    # The loop is given no time between cycles, so that the test need not wait for it.
    "PERIOD_NS = 1000000": "PERIOD_NS = 1000",
}


def durations(sonde: Sonde, function: str, call: int) -> dict[str, int]:
    events = sonde.json("flow", "--function", function, "--call", str(call))["events"]
    return {event["name"]: event["duration_ns"] for event in events}


@pytest.fixture(scope="module")
def loop(binary: Path, tmp_path_factory: pytest.TempPathFactory) -> Sonde:
    sonde = Sonde(binary, tmp_path_factory.mktemp("loop"))
    for _ in range(5):  # On a busy machine the logger may get the lock in another cycle.
        sonde.record_calmly(program(CONTROL_LOOP, "-pthread"))
        if not sonde.json("info")["layers"]["syscall"]["recorded"]:
            break
        wait = durations(sonde, "control_step", 1001).get("futex", 0)
        sleep = durations(sonde, "flush_log", 1).get("usleep", 0)
        if 500_000 < wait < sleep:
            break
    return sonde


@pytest.fixture(scope="module")
def outliers(binary: Path, tmp_path_factory: pytest.TempPathFactory) -> Sonde:
    sonde = Sonde(binary, tmp_path_factory.mktemp("outliers"))
    sonde.record(program("outliers.c", "-pthread"))
    return sonde


def cause_of(calls: list[Any], number: int, kind: str, path: list[str]) -> Any:
    causes = [cause for call in calls if call["call"] == number for cause in call["causes"]]
    found = [cause for cause in causes if (cause["kind"], cause["path"]) == (kind, path)]
    assert found, causes
    return found[0]


def check(sonde: Sonde, *rules: str) -> tuple[int, str]:
    outcome = sonde.run("check", "--budget", *rules)
    return outcome.status, " ".join((outcome.output + outcome.messages).split())


@needs_kernel
def test_why_names_the_planted_causes(loop: Sonde) -> None:
    calls = loop.json("why", "--function", "control_step", "--over", "500us")["calls"]
    took = [call["duration_ns"] for call in calls]
    assert took == sorted(took, reverse=True) and took[-1] > 500_000
    lock, faults, _ = (cause_of(calls, number, *cause) for number, cause in PLANTED.items())
    assert "logger" in lock["other"]["was_in"] and lock["wake_latency_ns"] > 0
    assert lock["other"]["woke_from"][-2:] == ["logger", "pthread_mutex_unlock"]
    assert faults["calls"] >= 999
    text = loop.text("why", "--function", "control_step", "--over", "500us", "--all")
    assert "update_filter > recalibrate (ran in 1 of 6,000 calls)" in text
    assert "logger > flush_log > usleep" in text


@needs_kernel
def test_why_finds_the_function_by_itself(loop: Sonde) -> None:
    names = {function["name"] for function in loop.json("why")["functions"]}
    assert names & {"control_step", "update_filter"}
    assert not names & {"main", "clock_nanosleep", "recalibrate"}
    assert max(map(len, loop.text("why").splitlines())) <= 100


@needs_kernel
def test_check_fails_the_loop(loop: Sonde) -> None:
    rules = ["max(control_step) < 500us", "calls(control_step) == 6000", "max(nothing) < 1s"]
    outcome = loop.run("check", "--budget", *rules, "--junit", "out.xml", "--all")
    assert outcome.status == 1
    for number in PLANTED:
        assert re.search(rf"^ +{number} ", outcome.output, re.MULTILINE)
    cases = ElementTree.parse(loop.folder / "out.xml").findall(".//testcase")
    assert [case.get("name") for case in cases] == rules
    assert [[part.tag for part in case] for case in cases] == [["failure"], [], ["error"]]
    assert "recalibrate" in (cases[0][0].text or "")
    status, text = check(loop, "count(store_history, page_fault) == 0")
    assert status == 1 and re.search(r"3001 .* page_fault ×(999|1,0\d\d)", text)
    assert check(loop, "jitter(control_step) < 100us")[0] == 1


def test_check_passes_a_repaired_loop(sonde: Sonde) -> None:
    source = CONTROL_LOOP.read_text()
    for fault, repair in REPAIRS.items():
        assert fault in source
        source = source.replace(fault, repair)
    (sonde.folder / "repaired.c").write_text(source)
    sonde.prepare("gcc", "-O2", "-g", "-pthread", "repaired.c", "-o", "repaired")
    rules = ["max(control_step) < 500us", "calls(control_step) == 6000", "calls(recalibrate) == 0"]
    for _ in range(10):  # Any preemption breaks the budget, and rightly.
        sonde.record_calmly("./repaired")
        status, text = check(sonde, *rules, "count(control_step, malloc) == 0")
        if status == 0:
            return
        assert "recalibrate (" not in text
    pytest.skip(f"the machine is too busy to hold a deadline: {text}")


@pytest.mark.parametrize(
    "function, kind, path",
    [
        ("batch", "more calls", ["item"]),
        ("crunch", "own code", ["crunch"]),
        ("retry", "sleep", ["back_off", "usleep"]),
        ("receive", "I/O", ["read"]),
    ],
)
def test_kinds_of_cause(outliers: Sonde, function: str, kind: str, path: list[str]) -> None:
    cause_of(outliers.json("why", "--function", function)["calls"], 150, kind, path)


@needs_kernel
def test_other_parties(outliers: Sonde) -> None:
    waker = cause_of(outliers.json("why", "-f", "receive")["calls"], 150, "I/O", ["read"])["other"]
    assert waker["was_in"][:3] == ["produce", "prepare", "usleep"]
    calls = outliers.json("why", "-f", "victim")["calls"]
    assert cause_of(calls, 150, "preemption", ["sched:preempted"])["other"]["name"]


@needs_kernel
@pytest.mark.skipif(not privilege.can_run_in_real_time(), reason="SCHED_FIFO needs root")
def test_a_party_that_lacked_the_cpu_is_not_blamed(sonde: Sonde) -> None:
    sonde.record(program("inversion.c", "-pthread"))
    calls = sonde.json("why", "-f", "ask", "--over", "1ms")["calls"]
    waker = cause_of(calls, 1, "lock wait", ["sem_wait"])["other"]
    assert waker["waited_for_cpu"] and waker["was_in"] == ["relay", "sem_wait"]
    assert "itself waiting for a CPU" in sonde.text("why", "-f", "ask", "--over", "1ms")
    calls = sonde.json("why", "-f", "tell", "--over", "1ms")["calls"]
    first = cause_of(calls, 1, "preemption", ["sem_post", "sched:preempted"])["other"]
    assert first["tid"] == waker["tid"] and first["only_first"] and not first["was_in"]
    assert "mostly by other tasks" in sonde.text("why", "-f", "tell", "--over", "1ms")


@needs_kernel
def test_why_turns_to_system_calls_if_no_function_is_timed(sonde: Sonde) -> None:
    sonde.record("--layers", "syscall,kernel", program("outliers.c", "-pthread"))
    calls = sonde.json("why", "--over", "50ms")["calls"]
    assert "read" in {call["function"] for call in calls}


@needs_kernel
def test_what_has_no_time_or_never_ran_does_not_pass(outliers: Sonde) -> None:
    status, text = check(outliers, "max(page_alloc) < 1s")
    assert status == 2 and "has no duration" in text
    assert check(outliers, "calls(page_alloc) > 0")[0] == 0
    status, text = check(outliers, "calls(retry) == 0", "--from", "1h")
    assert status == 2 and "nothing ran" in text


@needs_kernel
def test_check_says_which_layer_it_judged(outliers: Sonde) -> None:
    status, text = check(outliers, "calls(read) == 200")
    assert status == 0 and "only with --layer syscall" in text
    assert "only with" not in check(outliers, "calls(read) >= 200", "--layer", "syscall")[1]
    status, text = check(outliers, "max(retry) < 1h", "--layer", "syscall")
    assert status == 2 and "none of the layers" in text


def test_numbers_agree_with_flow_across_threads(outliers: Sonde) -> None:
    calls = outliers.json("why", "--function", "shared", "--over", "50ms")["calls"]
    assert len({call["tid"] for call in calls}) == 3
    for call in calls:
        first = outliers.json("flow", "-f", "shared", "--call", str(call["call"]))["events"][0]
        assert (first["tid"], first["start_ns"]) == (call["tid"], call["start_ns"])


def test_without_the_kernel(sonde: Sonde) -> None:
    sonde.record("--layers", "user,library", "--skip", "item", program("outliers.c", "-pthread"))
    cause_of(sonde.json("why", "-f", "retry")["calls"], 150, "sleep", ["back_off", "usleep"])
    assert check(sonde, "max(retry) < 1h")[0] == 0
    for rule, reason in {
        "count(retry, page_fault) == 0": "kernel layer was not recorded",
        "count(retry, syscall) < 99": "syscall layer was not recorded",
        "count(batch, item) == 0": "excluded",
        "max(item) < 1s": "excluded",
        "max(retyr) < 1s": "Did you mean `retry`?",
        "max(_start) < 1h": "cannot be timed",
        "count(allocate, malloc) == 0": "strdup",
        "max(retry) < 500": "is no time",
    }.items():
        status, text = check(sonde, rule)
        assert status == 2 and reason in text, text
    sonde.trace.write_bytes(sonde.trace.read_bytes()[:-10])
    status, text = check(sonde, "max(retry) < 1h")
    assert status == 2 and "cut off" in text


def test_budget_files(outliers: Sonde) -> None:
    path = outliers.folder / "budgets"
    path.write_bytes("\ufeff# limits\r\n\r\nMAX( retry ) > 500 µs # sleeps\r\n".encode())
    outliers.succeed("check", "trace.sonde", "--budgets", path, "--budget", "calls(retry) == 200")
    path.write_text("max(retry) < 1h\nmax(retry) <\n")
    outcome = outliers.run("check", "--budgets", path, "--junit", "bad.xml")
    assert outcome.status == 2 and "budgets:2:" in outcome.messages
    assert ElementTree.parse(outliers.folder / "bad.xml").findall(".//error")


def test_a_stall_is_the_tracers(sonde: Sonde) -> None:
    with sonde.start("record", program("busy.c"), "10000000", "go") as recorder:
        sonde.await_text("stdout", "waits for go")
        recorder.send_signal(signal.SIGSTOP)
        (sonde.folder / "go").touch()
        time.sleep(1.5)
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait(120) == 0
    causes = sonde.json("why", "--function", "main", "--over", "1ms")["calls"][0]["causes"]
    assert "tracer" in [cause["kind"] for cause in causes]
    status, text = check(sonde, "max(main) < 1s")
    assert status == 2 and "stalled" in text
    assert check(sonde, "max(main) < 1h", "calls(main) == 1")[0] == 0
