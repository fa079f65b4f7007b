"""--timing adaptive and none, and the summary's advice on the probes' cost."""

import json
import re
import shlex
from typing import Any

import pytest

from e2e.harness import LOCAL_RSH, Sonde, needs_kernel, program
from support.browser import Browser

MODES = ("adaptive", "none")
CALLS = 200_000  # Of each tiny function in sampled.c.
ODD_CALLS = 100


def sampled(*flags: str) -> Any:
    return program("sampled.c", "-pthread", *flags)


def paths(sonde: Sonde, *arguments: str) -> Any:
    tree = sonde.tree("--layer", "user,library", *arguments)
    return sorted((tree.paths[node["id"]], node["calls"]) for node in tree.nodes)


def bare_share(sonde: Sonde) -> float:
    info = sonde.json("info")
    return float(info["events_without_clock"] / info["events"])


def assert_verdicts(sonde: Sonde, doubt: str, *budgets: tuple[str, int]) -> None:
    for budget, status in budgets:
        outcome = sonde.run("check", "--budget", budget)
        assert outcome.status == status, outcome.output
        assert status != 2 or doubt in outcome.output


@pytest.mark.parametrize("compiler", ["gcc", "i686-linux-gnu-gcc"])
def test_counts_and_tree_are_those_of_every(sonde: Sonde, compiler: str) -> None:
    command = program("sampled.c", "-pthread", "-static", compiler=compiler)
    sonde.record("-o", "every", command)
    assert sonde.json("info", "every")["events_without_clock"] == 0
    for mode in MODES:
        sonde.record_unchanged(command, options=["--timing", mode])
        assert sonde.json("info")["lost_events"] == 0
        assert bare_share(sonde) > 0.5
        assert paths(sonde) == paths(sonde, "every")
        assert "only their calls are compared" in sonde.text("diff", "every", sonde.trace)
        tree = sonde.tree()
        assert tree.calls("step", "leaf") == CALLS
        assert sum(n["calls"] for n in tree.below("may_ask") if n["name"] == "getppid") == ODD_CALLS


@needs_kernel
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "options",
    [(), ("--layers", "user,kernel"), ("--syscalls", "tracepoints"), ("--last", "1s")],
    ids=lambda options: " ".join(options),
)
def test_faults_keep_their_place(sonde: Sonde, mode: str, options: tuple[str, ...]) -> None:
    sonde.record("--timing", mode, *options, sampled())
    tree = sonde.tree()
    assert tree.calls("new_path", "touch", "page_fault") == ODD_CALLS
    assert tree.calls("old_path", "touch", "page_fault") == 0
    assert sonde.row("page_fault")["min_ns"] > 0
    if "tracepoints" in options:
        assert tree.calls("may_ask", "syscall", "getppid") == ODD_CALLS
        assert "did not spare the clock" in sonde.text("info")


@needs_kernel
def test_preemption_is_under_the_call_that_ran(sonde: Sonde) -> None:
    sonde.record("--timing", "none", sampled(), "crowded")
    assert bare_share(sonde) > 0.5
    tree = sonde.tree()
    everywhere = sum(n["calls"] for n in tree.below("share_cpu") if n["name"] == "sched:preempted")
    assert tree.calls("labour", "sched:preempted") > 0.8 * everywhere > 5


def test_the_kernels_clock_is_spared_too(sonde: Sonde) -> None:
    sonde.record("--timing", "none", "--clock", "kernel", sampled())
    assert bare_share(sonde) > 0.5
    assert sonde.tree().calls("step", "dispatch", "usual") == CALLS - 1


def test_a_board_samples_too(sonde: Sonde) -> None:
    board = ("--target", "here", "--rsh", LOCAL_RSH)
    sonde.record(*board, "--timing", "adaptive", "--keep-slow", "leaf=1s", sampled())
    assert sonde.row("touch")["estimated"] and sonde.row("touch")["calls"] == 2 * CALLS
    assert "estimated" not in sonde.row("leaf")


def test_none_gives_functions_no_time(sonde: Sonde) -> None:
    assert "only counted" in sonde.record("--timing", "none", sampled()).messages
    for row in sonde.rows("--layer", "user"):
        assert (row["self_ns"], row["max_ns"], row["untimed_calls"]) == (0, None, row["calls"])
    assert sonde.row("getppid")["min_ns"] > 0
    events = sonde.json("flow", "--function", "may_ask", "--call", "100701")["events"]
    assert [(e["name"], e["duration_ns"] is None) for e in events if e["layer"] != "kernel"] == [
        ("may_ask", True),
        ("syscall", True),
        ("getppid", False),
    ]
    assert_verdicts(
        sonde,
        "only counted",
        (f"calls(leaf) == {CALLS}", 0),
        (f"count(step, getppid) == {ODD_CALLS}", 0),
        ("count(step, getppid) == 0", 1),
        ("max(getppid) < 10s", 0),
        ("max(step) < 10s", 2),
        ("jitter(step) < 10s", 2),
    )
    assert "only their calls are compared" in sonde.text("diff", sonde.trace, sonde.trace)
    (edge,) = (e for e in sonde.json("graph", sonde.trace)["edges"] if e["callee"] == "step")
    assert (edge["calls"], edge["total_ns"]) == (200, None)
    assert "every|adaptive|none" in sonde.run("record", "--timing").messages
    refusal = sonde.run("record", "--timing", "none", "--keep-slow", "step=1ms", sampled())
    assert refusal.status != 0 and "--keep-slow needs times" in refusal.messages


def test_adaptive_marks_its_estimates(sonde: Sonde) -> None:
    assert "estimates" in sonde.record("--timing", "adaptive", sampled()).messages
    report = sonde.json("report")
    rows = {row["name"]: row for row in report["rows"] if row["layer"] == "user"}
    assert rows["leaf"]["estimated"] and rows["may_linger"]["estimated"]
    assert "estimated" not in rows["step"] and "estimated" not in rows["rare"]
    assert sonde.run("why", "--function", "may_linger").status == 1
    (edge,) = (e for e in sonde.json("graph", sonde.trace)["edges"] if e["callee"] == "may_linger")
    assert edge["estimated"]
    assert re.search(r"leaf +200,000 .* \?\n", sonde.text("report", "--all"))
    assert "may_linger" in sonde.text("info", "--all")
    assert "≈" in sonde.text("tree", "--all")
    every_moment = sum(row["self_ns"] for row in report["rows"])
    assert every_moment + report["outside_ns"] + report["tracer_ns"] == pytest.approx(
        report["wall_ns"], rel=1e-4
    )

    # The two long calls show in their steps, which are timed.
    steps = sonde.json("why", "--function", "step", "--over", "5ms", "--all")["calls"]
    assert {111, 121} <= {call["call"] for call in steps}
    assert_verdicts(
        sonde,
        "only some of its calls",
        ("max(step) < 5ms", 1),
        ("calls(may_linger) == 200000", 0),
        (f"count(may_ask, getppid) == {ODD_CALLS}", 0),
        ("max(may_linger) < 10s", 2),
        ("max(may_linger) < 1ns", 2),
        ("jitter(leaf) < 10s", 2),
    )


def test_a_function_that_turns_slow_is_timed_again(sonde: Sonde) -> None:
    sonde.record("--timing", "adaptive", sampled(), "phases")
    assert bare_share(sonde) > 0.3
    assert sonde.row("work")["self_ns"] > 4 * sonde.row("go_through_phases")["self_ns"]


def test_named_functions_are_always_timed(sonde: Sonde) -> None:
    slow = ("--keep-slow", "may_linger=5ms", "--keep-slow", "rare=5ms")
    sonde.record("--timing", "adaptive", *slow, sampled())
    assert sonde.row("leaf")["estimated"]
    for name in ("may_linger", "rare"):
        assert "estimated" not in sonde.row(name) and sonde.row(name)["max_ns"] > 5_000_000
        assert sonde.run("check", "--budget", f"max({name}) < 100s").status == 0
    assert "may_linger" in sonde.text("flow", "--function", "step", "--call", "111")

    sonde.record("--timing", "adaptive", "--only", "leaf", sampled())
    assert bare_share(sonde) == 0 and "estimated" not in sonde.row("leaf")


def test_exports_mark_their_estimates(sonde: Sonde) -> None:
    sonde.record("--timing", "adaptive", sampled())
    outcome = sonde.succeed("export", "--format", "chrome", "--function", "leaf", "-o", "out")
    assert "estimates" in outcome.messages
    events = json.loads((sonde.folder / "out").read_text())["traceEvents"]
    marks = [event.get("args", {}).get("time") for event in events if event.get("name") == "leaf"]
    assert marks == ["estimated"] * CALLS


def test_the_page_marks_what_was_not_measured(sonde: Sonde, browser: Browser) -> None:
    for mode, text in (("adaptive", "≈"), ("none", "not timed")):
        sonde.record("--timing", mode, sampled())
        sonde.succeed("view", "-o", "page.html")
        browser.open(sonde.folder / "page.html")
        user = browser.evaluate("document.querySelector('[data-layer=user]').textContent")
        assert text in user and "touch" in user


def test_summary_names_what_would_help(sonde: Sonde) -> None:
    busy = sampled("-DLONG=0")
    # On a busy machine the run is mostly waiting for a CPU, which no probe is to blame for.
    advice = next(
        (text for _ in range(10) if "its probes took" in (text := sonde.record_calmly(busy))), ""
    )
    assert "--timing adaptive" in advice
    (skips,) = re.findall(r"(--skip .*?)  leaves out", advice)
    assert "touch" in shlex.split(skips)
    before = sonde.json("info")["events"]
    sonde.record(*shlex.split(skips), busy)
    assert sonde.json("info")["events"] < 0.7 * before
    assert "its probes took" not in sonde.record("sleep", "0.1").messages
