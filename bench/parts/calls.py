"""What recording adds to each call."""

import contextlib
import os
import statistics
from fractions import Fraction
from typing import Iterator

from bench.measure import Command, output_of
from bench.session import Part, Samples, Session
from bench.table import Row, counted, digits, percent
from bench.tracers import Perf, Tracer

FLOOR = "two counter reads"
SHARE_OF_FLOOR = {"every": 1.1, "adaptive": 0.45, "none": 0.3}
PERF_SHARE = 10  # perf copies this much less, or its file would take a gigabyte.


def floor_ns(session: Session) -> float:
    program = session.program("programs/counter.c")
    return statistics.median(float(output_of([program])) for _ in range(session.repeats))


def counter(session: Session) -> Iterator[Row]:
    yield Row("counter", FLOOR, "a loop", floor_ns(session))


def wall_of_uftrace(runs: dict[str, Samples]) -> float | None:
    return runs["uftrace"].wall_ns() if "uftrace" in runs else None


def self_ns(runs: Samples, name: str) -> float:
    return runs.median(lambda each: each.contents.self_ns_by_name[name])


def compare_self_times(runs: dict[str, Samples], input: str) -> Row:
    every, seen = runs["every"], runs["every"][0].contents
    top = sorted(seen.calls_by_name, key=lambda name: -self_ns(every, name))[:10]
    judged = [f for f in top if self_ns(every, f) > seen.resolution_ns * seen.calls_by_name[f]]

    def worst(other: Samples) -> float | None:
        return max((abs(self_ns(other, f) / self_ns(every, f) - 1) for f in judged), default=None)

    measure, remark = "self times against `every`, worst", f"{len(judged)} of 10 judged"
    row = Row("adaptive", measure, input, worst(runs["adaptive"]), percent, remark)
    return row.beside("`every` again", worst(runs["again"])).at_most(0.1)


def timing_modes(session: Session) -> Iterator[Row]:
    tracers: dict[str, Tracer] = {}
    if session.wants("every", "cpu", "bytes", "adaptive"):
        tracers["every"] = session.sonde
    for mode in filter(session.wants, ("adaptive", "none")):
        tracers[mode] = session.sonde.using("--timing", mode)
    if session.wants("adaptive"):
        tracers["again"] = session.sonde
    if session.wants("every", "cpu", "bytes") and session.uftrace:
        tracers["uftrace"] = session.uftrace

    for workload in session.workloads:
        runs = session.added(tracers, session.workload(workload, 0), session.workload(workload))
        floor = floor_ns(session)
        input = f"{workload}, {counted(next(iter(runs.values())).calls(), 'calls')}"
        for mode in filter(runs.__contains__, SHARE_OF_FLOOR):
            row = Row(mode, "wall time", input, runs[mode].wall_ns())
            yield row.beside(FLOOR, floor, SHARE_OF_FLOOR[mode])
        if "adaptive" in runs:
            yield compare_self_times(runs, input)
        if "every" in runs:
            ours, theirs = runs["every"], runs.get("uftrace")
            if theirs:
                row = Row("every", "wall time, beside the peer", input, ours.wall_ns())
                yield row.beside("uftrace", theirs.wall_ns(), Fraction(1, 5))
            row = Row("cpu", "CPU time with the recorder's", input, ours.cpu_ns())
            yield row.beside("uftrace", theirs.cpu_ns() if theirs else None, Fraction(1, 4))
            row = Row("bytes", "bytes of trace", input, bytes_per_call(ours), digits)
            yield row.beside("uftrace", bytes_per_call(theirs) if theirs else None).at_most(1)


def bytes_per_call(runs: Samples) -> float:
    return runs.median(lambda each: each.contents.size / each.contents.calls)


def library_calls(session: Session) -> Iterator[Row]:
    turns = session.scaled(5_000_000)
    jobs = session.loop("library", 0), session.loop("library", turns)
    runs = session.added(session.with_uftrace(), *jobs, ("rand_r", turns))
    input = f"a loop, {counted(runs['sonde'].calls(), 'calls')}"
    row = Row("library", "wall time of a call into libc", input, runs["sonde"].wall_ns())
    yield row.beside("uftrace", wall_of_uftrace(runs), Fraction(1, 4))


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def one_core(session: Session) -> Iterator[Row]:
    for workload in session.workloads:
        jobs = session.workload(workload, 0), session.workload(workload, 0.5)
        with on_one_core():
            runs = session.added(session.with_uftrace(), *jobs)
        input = f"{workload}, {counted(runs['sonde'].calls(), 'calls')}"
        row = Row("one-core", "wall time on one core", input, runs["sonde"].wall_ns())
        yield row.beside("uftrace", wall_of_uftrace(runs), Fraction(1, 4))


def busy_threads(session: Session) -> Iterator[Row]:
    sorts = session.scaled(2048)

    def cpu_ns(threads: int) -> float:
        jobs = session.loop("busy", 0, str(threads)), session.loop("busy", sorts, str(threads))
        return session.added({"": session.sonde}, *jobs, ("work", sorts))[""].cpu_ns()

    alone = cpu_ns(1)
    for threads in 2, 64:
        input = f"{threads} busy threads"
        row = Row("threads", "CPU time with the recorder's", input, cpu_ns(threads))
        yield row.beside("one thread", alone, 1.25)


def system_calls(session: Session) -> Iterator[Row]:
    def copy(count: int) -> Command:
        return ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={count}", "status=none"]

    def per_call(tracer: Tracer, count: int) -> tuple[float, float]:
        runs = session.added({"": tracer}, copy(0), copy(count), ("write", count))[""]
        return runs.wall_ns(per=2 * count), runs.cpu_ns(per=2 * count)

    sonde = session.sonde.using("--layers", "syscall", layers=("syscall",))
    perf = Perf(session.scratch / "perf.data")
    for count in map(session.scaled, (500_000, 5_000_000)):
        wall, cpu = per_call(sonde, count)
        peer = per_call(perf, max(1, count // PERF_SHARE)) if session.uftrace else (None, None)
        input = f"`dd bs=1`, {counted(2 * count, 'calls')}"
        yield Row("syscalls", "wall time", input, wall).at_most(60)
        row = Row("syscalls", "wall time, beside the peer", input, wall)
        yield row.beside("perf", peer[0], Fraction(1, 10))
        yield Row("syscalls", "CPU time with the recorder's", input, cpu).beside("perf", peer[1])


PART = Part(
    "Added to each call",
    {
        ("counter",): counter,
        ("every", "adaptive", "none", "cpu", "bytes"): timing_modes,
        ("library",): library_calls,
        ("one-core",): one_core,
        ("threads",): busy_threads,
        ("syscalls",): system_calls,
    },
)
