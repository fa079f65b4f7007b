"""What it costs to start recording a program, a thread or a process."""

import re
import statistics
import subprocess
import time
from fractions import Fraction
from pathlib import Path
from typing import Iterator

from bench.measure import BenchError, Command, output_of, run
from bench.session import Part, Session
from bench.table import Row

NS_IN = {"µs": 1e3, "ms": 1e6, "s": 1e9}


def cold_and_warm(session: Session, name: str, program: Command) -> list[Row]:
    cold = session.time_recording(session.sonde, program, session.forget_plans)
    warm = session.time_recording(session.sonde, program)
    return [
        Row(name, "whole run", f"`{name}`, {plans}", recording.cost.wall_ns)
        for plans, recording in (("no plan cached", cold), ("plans cached", warm))
    ]


def true(session: Session) -> Iterator[Row]:
    for row in cold_and_warm(session, "true", ["true"]):
        yield row.at_most(150e6)


def cc1plus(session: Session) -> Iterator[Row]:
    empty: Command = [session.cc1plus(), "-quiet", "/dev/null", "-o", "/dev/null"]
    cold, warm = cold_and_warm(session, "cc1plus", empty)
    peer = session.time_recording(session.uftrace, empty).cost.wall_ns if session.uftrace else None
    yield cold.beside("uftrace", peer, Fraction(1, 2))
    yield warm.beside("uftrace", peer, Fraction(1, 5))


def added_to(session: Session, name: str, input: str, times: int, *loop: str | Path) -> Row:
    times = session.scaled(times)
    idle, busy = (session.loop(str(loop[0]), count, *loop[1:]) for count in (0, times))
    runs = session.added(session.with_uftrace(), idle, busy, ("work", times))
    peer = runs["uftrace"].wall_ns(per=times) if "uftrace" in runs else None
    row = Row(name, "wall time added to each", f"{times:,} {input}", runs["sonde"].wall_ns(times))
    return row.beside("uftrace", peer, Fraction(1, 2))


def threads(session: Session) -> Iterator[Row]:
    yield added_to(session, "thread-start", "threads in turn", 2000, "thread")


def forks(session: Session) -> Iterator[Row]:
    yield added_to(session, "fork", "children in turn", 500, "fork")


def execs(session: Session) -> Iterator[Row]:
    yield added_to(session, "exec", "of a small program", 100, "exec")
    sqlite = session.workload("sqlite", 0)
    yield added_to(session, "exec", "of sqlite, after `fork`", 40, "spawn", *sqlite)


def attach_once(session: Session, workload: str) -> float:
    """By sonde's own clock, from before the first stop to after the last release."""
    sonde = session.sonde
    endless = session.workload(workload, 1000 / session.scale)
    with subprocess.Popen(endless, stdout=subprocess.DEVNULL) as process:
        try:
            time.sleep(0.1)
            run([sonde.binary, "record", "-o", sonde.trace, f"-p{process.pid}", "--duration=20ms"])
        finally:
            process.kill()
    stop = re.search(r"stopped\s+it\s+for\s+([\d.]+)\s+(µs|ms|s)", output_of(sonde.read("info")))
    if stop is None or sonde.contents().calls == 0:
        raise BenchError(f"sonde did not attach to {workload}")
    sonde.discard()
    return float(stop[1]) * NS_IN[stop[2]]


def attach(session: Session) -> Iterator[Row]:
    for workload in session.workloads:
        stop = statistics.median(attach_once(session, workload) for _ in range(session.repeats))
        yield Row("attach", "the process is stopped for", workload, stop).at_most(20e6)


PART = Part(
    "Starting",
    {
        ("true",): true,
        ("cc1plus",): cc1plus,
        ("thread-start",): threads,
        ("fork",): forks,
        ("exec",): execs,
        ("attach",): attach,
    },
)
