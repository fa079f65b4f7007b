"""What the parts share: the choices of this run, the programs, and the ways to measure them."""

import shutil
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Mapping, NamedTuple

from bench.measure import BenchError, Command, Cost, median_cost, output_of, run, run_into
from bench.table import Row
from bench.tracers import Contents, Sonde, Tracer, Uftrace

HERE = Path(__file__).resolve().parent
COMPILERS = {
    ".c": ["cc", "-O2", "-pthread"],
    ".cpp": ["c++", "-O2", "-std=c++20"],
    ".rs": ["rustc", "-O", "--edition", "2021"],
}
LONG_NS = 2e9  # A command that has taken this long in all is not repeated.


class Workload(NamedTuple):
    source: str
    libraries: tuple[str, ...] = ()
    size: float = 1


WORKLOADS = {
    "sqlite": Workload("sqlite.c", ("-l:libsqlite3.a", "-lm")),
    "lua": Workload("lua.c", ("-l:liblua5.4.a", "-lm"), 0.5),
    "templates": Workload("templates.cpp"),
    "rust": Workload("search.rs"),
    "server": Workload("server.c"),
}


class Recording(NamedTuple):
    cost: Cost
    contents: Contents


class Samples(list[Recording]):
    """The runs of one job under one tracer. The times are those that it added."""

    def median(self, figure: Callable[[Recording], float]) -> float:
        return statistics.median(map(figure, self))

    def calls(self) -> float:
        return self.median(lambda each: each.contents.calls)

    def wall_ns(self, per: float | None = None) -> float:
        """For each recorded call, unless there is another divisor."""
        return self.median(lambda each: each.cost.wall_ns / (per or each.contents.calls))

    def cpu_ns(self, per: float | None = None) -> float:
        return self.median(lambda each: each.cost.cpu_ns / (per or each.contents.calls))


def record(tracer: Tracer, program: Command, output: str) -> Cost:
    """Leaves a trace of a program that printed `output` when it ran untraced."""
    tracer.discard()
    cost, traced_output = run(tracer.record(program))
    if traced_output != output:
        raise BenchError(f"{type(tracer).__name__} changed the output of {program[0]}")
    return cost


@dataclass
class Session:
    sonde: Sonde
    uftrace: Uftrace | None  # None if peers are left out.
    scratch: Path
    built: Path  # Programs stay here from one run to the next.
    names: set[str]
    workloads: list[str]
    cpus: list[str] | None
    repeats: int
    scale: float

    def wants(self, *names: str) -> bool:
        return not self.names.isdisjoint(names)

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def plan_cache(self) -> Path:
        return self.scratch / "cache"

    def forget_plans(self) -> None:
        shutil.rmtree(self.plan_cache(), ignore_errors=True)

    def program(self, name: str, *libraries: str) -> Path:
        source = HERE / name
        binary = self.built / source.stem
        if not binary.exists() or binary.stat().st_mtime < source.stat().st_mtime:
            run([*COMPILERS[source.suffix], source, "-o", binary, *libraries])
        return binary

    def workload(self, name: str, size: float = 1) -> Command:
        """At size 0 a workload starts and ends, and does nothing else."""
        source, libraries, own_size = WORKLOADS[name]
        return [self.program(f"workloads/{source}", *libraries), str(size * own_size * self.scale)]

    def loop(self, mode: str, times: int, *arguments: str | Path) -> Command:
        return [self.program("programs/loops.c"), mode, str(times), *arguments]

    def cc1plus(self) -> str:
        return output_of(["g++", "-print-prog-name=cc1plus"]).strip()

    def with_uftrace(self) -> dict[str, Tracer]:
        return {"sonde": self.sonde, **({"uftrace": self.uftrace} if self.uftrace else {})}

    def repeat(self, measure: Callable[[], Cost]) -> Cost:
        costs: list[Cost] = []
        while len(costs) < self.repeats and sum(cost.wall_ns for cost in costs) < LONG_NS:
            costs.append(measure())
        return median_cost(costs)

    def time(self, command: Command) -> Cost:
        """Of a command that writes its answer into a new file."""

        def once() -> Cost:
            cost = run_into(self.scratch / "answer", command)
            (self.scratch / "answer").unlink()
            return cost

        return self.repeat(once)

    def time_recording(
        self, tracer: Tracer, program: Command, prepare: Callable[[], None] = lambda: None
    ) -> Recording:
        """The whole cost, from the tracer's start to its exit. Leaves the last trace."""
        output = output_of(program)

        def once() -> Cost:
            prepare()
            return record(tracer, program, output)

        return Recording(self.repeat(once), tracer.contents())

    def added(
        self,
        tracers: Mapping[str, Tracer],
        idle: Command,
        busy: Command,
        exact: tuple[str, int] | None = None,
    ) -> dict[str, Samples]:
        """What each tracer adds to the work that `busy` does beyond `idle`.

        `exact` names a function and the calls of it that sonde must have recorded.
        """
        samples = {name: Samples() for name in tracers}
        record(self.sonde, idle, output_of(idle))  # So that no run that counts has to plan.
        for repeat in range(self.repeats):
            (bare_idle, idle_output), (bare, output) = run(idle), run(busy)
            for name, tracer in list(tracers.items())[:: -1 if repeat % 2 else 1]:
                fixed, whole = record(tracer, idle, idle_output), record(tracer, busy, output)
                extra = (w - f - (b - i) for w, f, b, i in zip(whole, fixed, bare, bare_idle))
                samples[name].append(Recording(Cost(*extra), tracer.contents()))
                tracer.discard()
                if exact and isinstance(tracer, Sonde):
                    samples[name][-1].contents.require(*exact)
        return samples


class Part(NamedTuple):
    """A section of the table. Each measurement has the names of the rows that it gives."""

    title: str
    measurements: dict[tuple[str, ...], Callable[[Session], Iterator[Row]]]

    def names(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.measurements for name in names))
