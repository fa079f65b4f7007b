"""How true sonde's times are."""

import statistics
from collections import defaultdict
from typing import Any, Iterator

from bench.measure import output_of
from bench.session import Part, Session
from bench.table import Row, percent
from bench.tracers import Sonde


def rows_of(sonde: Sonde, *options: str) -> dict[str, Any]:
    sonde.contents()
    return {row["name"]: row for row in sonde.json("report", *options)["rows"]}


def spin(session: Session) -> Iterator[Row]:
    # Probes on its own readings of the clock would be in the program's measurement.
    sonde = session.sonde.using("--only", "spin_*")
    errors = defaultdict(list)
    for _ in range(session.repeats):
        output = output_of(sonde.record([session.program("programs/timing.c"), "spin"]))
        rows = rows_of(sonde)
        for name, own in map(str.split, output.splitlines()):
            errors[name].append(abs(rows[name]["mean_ns"] / float(own) - 1))
    for name, each in errors.items():
        row = Row("spin", "error of the mean", f"`{name}`", statistics.median(each), percent)
        yield row.at_most(0.03)


def correction(session: Session) -> Iterator[Row]:
    def own_time(*options: str) -> int:
        """The parent's total, less the interrupts and preemption that a longer run attracts."""
        rows = rows_of(session.sonde, *options)
        return int(rows["parent"]["self_ns"] + rows["empty"]["self_ns"])

    program = session.program("programs/timing.c"), "empty"
    untraced = min(int(output_of(program)) for _ in range(session.repeats))
    left = []
    for _ in range(session.repeats):
        output_of(session.sonde.record(program))
        left.append(abs(own_time() - untraced) / (own_time("--raw") - untraced))
    measure, input = "share of the probes' cost left in", "a million empty calls"
    yield Row("correction", measure, input, statistics.median(left), percent).at_most(0.25)


PART = Part("Accuracy", {("spin",): spin, ("correction",): correction})
