"""How each tracer is run, and what it really recorded."""

import json
import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from bench.measure import BenchError, Command, output_of

FUNCTION_LAYERS = "user", "library"
MOST_SKIPPED = 1 / 10_000  # Of a program's functions. A few of cc1plus's have no room for a probe.


@dataclass
class Contents:
    """What a trace holds. The figures by name are sonde's alone."""

    size: int
    calls: int = 0  # Of functions, and not of the system.
    calls_by_name: Counter[str] = field(default_factory=Counter)
    self_ns_by_name: Counter[str] = field(default_factory=Counter)
    resolution_ns: float = 0

    def require(self, name: str, calls: int) -> None:
        if self.calls_by_name[name] != calls:
            raise BenchError(f"sonde has {self.calls_by_name[name]:,} of {calls:,} calls of {name}")


class Tracer(Protocol):
    def record(self, program: Command) -> Command:
        """The command that traces a program."""

    def contents(self) -> Contents:
        """Raises BenchError if the trace is no ground for a figure."""

    def discard(self) -> None:
        """Deletes the trace, so that the next run pays neither for that nor for its writeback."""


@dataclass
class Sonde:
    binary: Path
    trace: Path
    options: Command = ()
    layers: tuple[str, ...] = FUNCTION_LAYERS  # Those whose calls are counted.

    def using(self, *options: str, layers: tuple[str, ...] = FUNCTION_LAYERS) -> "Sonde":
        return Sonde(self.binary, self.trace, options, layers)

    def record(self, program: Command) -> Command:
        return [self.binary, "record", "-o", self.trace, *self.options, "--", *program]

    def read(self, command: str, *arguments: str | Path) -> Command:
        return [self.binary, command, self.trace, *arguments]

    def json(self, command: str, *arguments: str) -> Any:
        return json.loads(output_of(self.read(command, *arguments, "--format", "json")))

    def recorded_layers(self) -> list[str]:
        return [name for name, layer in self.json("info")["layers"].items() if layer["recorded"]]

    def contents(self) -> Contents:
        info = self.json("info")
        skipped = len(info["functions"]["skipped"]) > info["functions"]["found"] * MOST_SKIPPED
        lacking = not all(info["layers"][layer]["recorded"] for layer in self.layers)
        if info["lost_events"] or not info["complete"] or skipped or lacking:
            raise BenchError("sonde lost something:\n" + output_of(self.read("info")))
        found = Contents(self.trace.stat().st_size, resolution_ns=info["clock"]["resolution_ns"])
        for row in self.json("report")["rows"]:
            if row["layer"] in self.layers:
                found.calls += row["calls"]
                found.calls_by_name[row["name"]] += row["calls"]
                found.self_ns_by_name[row["name"]] += row.get("self_ns") or 0
        return found

    def discard(self) -> None:
        self.trace.unlink(missing_ok=True)


@dataclass
class Uftrace:
    trace: Path

    def record(self, program: Command) -> Command:
        return ["uftrace", "record", "-P", ".", "-d", self.trace, *program]

    def read(self, command: str, *arguments: str) -> Command:
        return ["uftrace", command, "--no-pager", "-d", self.trace, *arguments]

    def contents(self) -> Contents:
        # A thread's file has 16 bytes for each entry and exit. Its report agrees, in far more time.
        calls = sum(path.stat().st_size for path in self.trace.glob("[0-9]*.dat")) // 32
        if calls == 0:
            raise BenchError("uftrace recorded no call")
        return Contents(sum(path.stat().st_size for path in self.trace.iterdir()), calls)

    def discard(self) -> None:
        shutil.rmtree(self.trace, ignore_errors=True)


@dataclass
class Perf:
    """Records system calls."""

    trace: Path

    def record(self, program: Command) -> Command:
        return ["perf", "record", "-q", "-e", "raw_syscalls:*", "-o", self.trace, "--", *program]

    def contents(self) -> Contents:
        return Contents(self.trace.stat().st_size)

    def discard(self) -> None:
        self.trace.unlink(missing_ok=True)
