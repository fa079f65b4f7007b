"""Runs a command and measures it together with the children that it waits for."""

import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple, Sequence

Command = Sequence[str | Path]


class BenchError(Exception):
    """The run cannot give honest figures."""


class Cost(NamedTuple):
    wall_ns: float
    cpu_ns: float


def children_cpu_ns() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


def run(command: Command) -> tuple[Cost, str]:
    """Returns what the command cost, and what it printed."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        cpu, wall = children_cpu_ns(), time.perf_counter_ns()
        status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        cost = Cost(time.perf_counter_ns() - wall, children_cpu_ns() - cpu)
        stdout.seek(0)
        stderr.seek(0)
        if status != 0:
            raise BenchError(
                f"`{' '.join(map(str, command))}` ended with {status}\n{stderr.read()}"
            )
        return cost, stdout.read()


def peak_megabytes(command: Command) -> float:
    """The resident peak of the largest process. A child of Python would start with Python's."""
    with tempfile.NamedTemporaryFile("r") as kilobytes:
        run(["/usr/bin/time", "--format=%M", "--output", kilobytes.name, *command])
        return int(kilobytes.read()) * 1024 / 1e6


def medians_of(samples: Sequence[Sequence[float]]) -> list[float]:
    """The median of each field."""
    return [statistics.median(field) for field in zip(*samples)]
