"""--keep-slow, --last, snapshots and the guard of the disk."""

import os
import re
import signal
from typing import Any

import pytest

from e2e.harness import ROOT, Sonde, needs_kernel, needs_mount, program, wait_until

SLOW = ("--keep-slow", "step=50ms")


def long_run(*arguments: str) -> list[Any]:
    return [program("long_run.c", "-pthread"), *arguments]


def counts(sonde: Sonde, *arguments: str) -> Any:
    rows = sonde.rows("--layer", "user,library", *arguments)
    tree = sonde.tree("--layer", "user,library", *arguments)
    return (
        sorted((r["name"], r["calls"], sorted(map(str, r["parents"]))) for r in rows),
        sorted((tree.paths[node["id"]], node["calls"]) for node in tree.nodes),
    )


def test_statistics_are_those_of_a_full_trace(sonde: Sonde) -> None:
    sonde.record("-o", "full", *long_run("steps", "1000"))
    assert "reduced" in sonde.record(*SLOW, *long_run("steps", "1000")).messages
    assert counts(sonde) == counts(sonde, "full")
    assert sonde.trace.stat().st_size < (sonde.folder / "full").stat().st_size
    by_thread = [r["calls"] for r in sonde.rows("--by", "thread") if r["name"] == "step"]
    assert sorted(by_thread) == [250, 250, 500]
    step = sonde.row("step")
    assert step["min_ns"] <= step["p50_ns"] <= step["p99_ns"] <= step["max_ns"] >= 60_000_000
    assert sonde.row("step", "--raw")["total_ns"] > step["total_ns"]
    for command in ("report", "tree", "info", "flow", "why"):
        assert "reduced" in sonde.text(command)
        assert sonde.json(command)["reduced"]
    assert not sonde.json("report", "full")["reduced"]
    assert "reduced" in sonde.text("diff", "full", "trace.sonde")


def test_calls_keep_their_numbers_and_the_rest_is_refused(sonde: Sonde) -> None:
    sonde.record(*SLOW, *long_run("steps", "1500"))
    slow = sonde.json("why", "--function", "step", "--over", "50ms")["calls"]
    assert {call["call"] for call in slow} >= {500, 1000, 1500}
    for number, has_detour in ((1000, True), (999, False)):
        outcome = sonde.run("flow", "--function", "step", "--call", str(number))
        if has_detour or outcome.status == 0:  # On a busy machine, 999 may be before the lead-in.
            assert ("detour" in outcome.output) == has_detour, outcome.messages
    assert "usleep" in sonde.text("flow", "--function", "detour", "--call", "2")
    # Any one of these may be near a sample, or near a call that a busy machine made slow.
    others = (sonde.run("flow", "-f", "step", "--call", str(n)) for n in range(100, 1500, 100))
    assert any(each.status == 1 and "not kept" in each.messages for each in others)
    assert "1,500 calls" in sonde.run("flow", "--function", "step", "--call", "1501").messages

    start = next(call["start_ns"] for call in slow if call["call"] == 1000)
    (kept,) = (k for k in sonde.json("info")["kept"] if k["from_ns"] <= start < k["to_ns"])
    window = ["--from", f"{kept['from_ns']}ns", "--to", f"{kept['to_ns']}ns"]
    assert sonde.row("detour", *window)["calls"] == 1
    refused = sonde.run("report", "--from", "1ms")
    assert refused.status == 1 and "not kept" in refused.messages


def test_check_judges_all_calls(sonde: Sonde) -> None:
    for _ in range(5):  # Where a busy machine makes the tracer stall, there is rightly no verdict.
        sonde.record_calmly("--last", "1ms", *long_run("steps", "1000"))
        outcome = sonde.run("check", "--budget", "max(step) < 50ms", "jitter(step) < 1ms")
        if "stalled" not in outcome.output:
            break
    assert "`sonde report` has each" in sonde.text("why", "--over", "50ms")
    for budget, status in {
        "calls(step) == 1000": 0,
        "calls(leaf) == 1": 1,
        "max(step) < 50ms": 1,
        "max(step) < 1min": 0,
        "p50(step) < 50ms": 0,
        "jitter(step) < 1ms": 1,
        "count(detour, leaf) == 0": 0,
        "count(step, detour) == 0": 1,
    }.items():
        outcome = sonde.run("check", "--budget", budget)
        assert outcome.status == status, budget + outcome.output + outcome.messages


@needs_kernel
def test_control_loop(sonde: Sonde) -> None:
    loop = program(ROOT / "bench/workloads/control_loop.c", "-pthread")
    sonde.record_calmly("--keep-slow", "control_step=500us", loop)
    assert sonde.row("control_step")["calls"] == 6000
    if sonde.json("info")["reduction"]["keep_slow"][0]["dropped"] > 0:
        pytest.skip("the machine is so busy that hundreds of calls were slow")
    assert "recalibrate" in sonde.text("flow", "--function", "control_step", "--call", "5001")
    assert "page_fault" in sonde.text("flow", "--function", "control_step", "--call", "3001")
    calls = sonde.json("why", "--function", "control_step", "--over", "500us", "--all")["calls"]
    causes = {(call["call"], *cause["path"]) for call in calls for cause in call["causes"]}
    assert {(3001, "store_history", "page_fault"), (5001, "update_filter", "recalibrate")} <= causes


def test_too_many_slow_calls_leave_the_slowest(sonde: Sonde) -> None:
    outcome = sonde.record("--keep-slow", "step=1ns", *long_run("steps", "1000"))
    assert "800 slow calls" in outcome.messages
    rule = sonde.json("info")["reduction"]["keep_slow"][0]
    assert (rule["slow_calls"], rule["kept"], rule["dropped"]) == (1000, 200, 800)
    assert "detour" in sonde.text("flow", "--function", "step", "--call", "500")


def test_many_threads_and_paths_lose_no_call(sonde: Sonde) -> None:
    assert "thread 0" in sonde.record("--last", "1ms", *long_run("threads", "1200")).messages
    assert sonde.tree().calls("brief", "leaf") == 1200
    assert "(other paths)" in sonde.record("--last", "1ms", *long_run("paths", "19")).messages
    left = sonde.row("left")
    assert left["calls"] == 2**19 == sum(parent["calls"] for parent in left["parents"])
    assert left["total_ns"] <= sonde.row("main")["total_ns"]


def test_names_that_match_nothing(sonde: Sonde) -> None:
    messages = sonde.record("--keep-slow", "stpe=1ms", *long_run("steps", "0")).messages
    assert re.search(r"--keep-slow \S*stpe\S* matched no function.*\bstep\b", messages, re.S)
    assert "not timed" in sonde.record(*SLOW, "--skip", "step", *long_run("steps", "0")).messages
    for wrong in ("step", "=1ms", "step=1"):
        assert sonde.run("record", "--keep-slow", wrong, "true").status != 0


@pytest.mark.parametrize("options", [[], ["--last", "1s"]], ids=["plain", "bounded"])
def test_snapshot(sonde: Sonde, options: list[str]) -> None:
    with sonde.start("record", *options, program("busy.c"), "1000", "", "go") as recorder:
        sonde.await_text("stdout", "waits for go")
        for name in ("trace.1.sonde", "trace.2.sonde"):
            recorder.send_signal(signal.SIGUSR1)  # It would kill the program.
            sonde.await_text("stderr", name)
            assert sonde.json("info", name)["complete"]
            assert sonde.tree(name).calls("main", "hot_loop", "leaf") == 1000
            assert sonde.row("await_file", name)["total_ns"] > 0
        (sonde.folder / "go").touch()
        assert recorder.wait(60) == 0
    assert sonde.row("main")["calls"] == 1


def test_killed_recorder_leaves_a_recent_state(sonde: Sonde) -> None:
    with sonde.start("record", "--last", "1s", program("busy.c"), "1000", "", "never") as recorder:
        sonde.await_text("stdout", "waits for never")
        wait_until(lambda: "await_file" in sonde.run("report").output, "a checkpoint has the wait")
        recorder.kill()
        recorder.wait()
    assert not sonde.json("info")["complete"]
    assert sonde.tree().calls("hot_loop", "leaf") == 1000


def test_killed_program_shows_its_open_stack(sonde: Sonde) -> None:
    with sonde.start("record", "--last", "1us", program("busy.c"), "9", "", "never") as recorder:
        os.kill(int(sonde.await_text("stdout", r"(\d+) waits for never")[1]), signal.SIGKILL)
        assert recorder.wait(60) == 128 + signal.SIGKILL
    assert re.search(r"SIGKILL.*\n(.*\n){0,4}.*\bawait_file\n.*\bmain\n", sonde.text("report"))


@needs_mount
def test_recording_ends_before_the_disk_is_full(sonde: Sonde) -> None:
    script = """mkdir small && mount -t tmpfs -o size=4m none small || exit
                "$0" record -o small/trace "$1" 20000000 && cp small/trace trace.sonde"""
    erratic = program("erratic.c")
    outcome = sonde.untraced("unshare", "--mount", "sh", "-c", script, sonde.binary, erratic)
    assert outcome.status == 0 and "nearly full" in outcome.messages
    assert outcome.output == sonde.prepare(erratic, "20000000")
    info = sonde.json("info")
    assert info["complete"] and any("disk" in note["reason"] for note in info["notes"])
