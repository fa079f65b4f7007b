"""Very long and very wide runs, and the modes that bound a recording."""

from typing import Iterator

from bench.measure import BenchError
from bench.session import Part, Session
from bench.table import Row, counted, megabytes

BOUNDED_MODES = [
    ("keep-slow", "few are slow", "--keep-slow", "{function}=1ms"),
    ("keep-slow", "all are slow", "--keep-slow", "{function}=1ns"),
    ("last", "`--last 1s`", "--last", "1s"),
]
BOUNDED_INPUTS = [("templates", 0.05, "write_order"), ("sqlite", 2, "sqlite3BtreeInsert")]
JOBS_IN_A_BILLION = 33  # Runs of the SQLite workload's job.
LINEAR = 1.25  # The most that a call's time may grow while the run grows tenfold.
BOUNDED_BYTES = 500e6


def billion(session: Session) -> Iterator[Row]:
    sonde = session.sonde
    runs = []
    for size in JOBS_IN_A_BILLION / 10, JOBS_IN_A_BILLION:
        cost, contents = session.time_recording(sonde, session.workload("sqlite", size))
        runs.append((contents.calls, cost, session.time(sonde.read("report"))))
    (few, *short), (many, *long) = runs
    if many < 9 * few:
        raise BenchError(f"ten times the work gave {many:,} calls, after {few:,}")
    input = f"sqlite, {counted(many, 'calls')}"
    for command, tenth, whole, limit in zip(("record", "report"), short, long, (100e6, 200e6)):
        row = Row("billion", f"`{command}`, time per call", input, whole.wall_ns / many)
        yield row.beside("a tenth of it", tenth.wall_ns / few, LINEAR)
        row = Row("billion", f"`{command}`, peak memory", input, whole.peak_bytes, megabytes)
        yield row.beside("a tenth of it", tenth.peak_bytes).at_most(limit)


def wide(session: Session, name: str, input: str, times: int) -> Iterator[Row]:
    sonde = session.sonde
    cost, contents = session.time_recording(sonde, session.loop(name, times))
    contents.require("work", times)
    costs = {"record": cost}
    costs |= {command: session.time(sonde.read(command)) for command in ("report", "tree")}
    costs["view"] = session.time(sonde.read("view", "-o", session.scratch / "page.html"))
    for command, cost in costs.items():
        took = f"{cost.wall_ns / 1e9:.1f} s"
        row = Row(name, f"`{command}`, peak memory", input, cost.peak_bytes, megabytes, took)
        yield row.at_most(BOUNDED_BYTES)


def paths(session: Session) -> Iterator[Row]:
    nodes = session.scaled(5_000_000)  # Each is two paths: its own, and that of its work().
    yield from wide(session, "paths", counted(2 * nodes, "call paths"), nodes)


def crowd(session: Session) -> Iterator[Row]:
    threads = session.scaled(10_000)
    yield from wide(session, "crowd", counted(threads, "threads at once"), threads)


def bounded(session: Session) -> Iterator[Row]:
    for workload, size, function in BOUNDED_INPUTS:
        program = session.workload(workload, size)
        plain = session.time_recording(session.sonde, program)
        input = f"{workload}, {counted(plain.contents.calls, 'calls')}"
        for name, measure, option, value in BOUNDED_MODES:
            if session.wants(name):
                sonde = session.sonde.using(option, value.format(function=function))
                cost, contents = session.time_recording(sonde, program)
                remark = f"{megabytes(cost.peak_bytes)}, file {megabytes(contents.size)}"
                row = Row(name, f"whole run, {measure}", input, cost.wall_ns, remark=remark)
                yield row.beside("plain", plain.cost.wall_ns)


PART = Part(
    "Long and wide runs",
    {("billion",): billion, ("paths",): paths, ("crowd",): crowd, ("keep-slow", "last"): bounded},
)
