"""Runs a command and measures it together with the children that it waits for."""

import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Iterable, NamedTuple, Sequence

Command = Sequence[str | Path]


class BenchError(Exception):
    """The run cannot give honest figures."""


class Cost(NamedTuple):
    wall_ns: float
    cpu_ns: float
    peak_bytes: float  # The resident size of the largest process.


def children_cpu_ns() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


def run_into(output: Path, command: Command) -> Cost:
    with open(output, "w") as stdout, tempfile.TemporaryFile("w+") as stderr:
        # GNU time gives the peak, as that of a child of Python would start at Python's own.
        timed: Command = ["/usr/bin/time", "--format=\\n%M", *command]
        cpu, wall = children_cpu_ns(), time.perf_counter_ns()
        status = subprocess.call(timed, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        wall, cpu = time.perf_counter_ns() - wall, children_cpu_ns() - cpu
        stderr.seek(0)
        messages, _, kilobytes = stderr.read().rstrip().rpartition("\n")
    if status != 0:
        raise BenchError(f"`{' '.join(map(str, command))}` ended with {status}\n{messages}")
    return Cost(wall, cpu, int(kilobytes) * 1024)


def run(command: Command) -> tuple[Cost, str]:
    """Returns what the command cost, and what it printed."""
    with tempfile.NamedTemporaryFile("r") as output:
        return run_into(Path(output.name), command), output.read()


def output_of(command: Command) -> str:
    return run(command)[1]


def median_cost(costs: Iterable[Cost]) -> Cost:
    return Cost(*(statistics.median(field) for field in zip(*costs)))
