"""How each tracer is run, and how many calls it really recorded."""

import json
import re
import shutil
from pathlib import Path
from typing import Protocol

from bench.measure import BenchError, Command, run


class Tracer(Protocol):
    name: str

    def record(self, program: Command) -> Command:
        """The command that traces a program."""

    def report(self) -> Command:
        """The command that prints the table of functions."""

    def calls(self) -> int:
        """The function calls in the trace."""

    def size(self) -> int:
        """The bytes of the trace."""

    def discard(self) -> None:
        """Deletes the trace, so that the next run pays neither for that nor for its writeback."""


class Sonde:
    name = "sonde"

    def __init__(self, binary: Path, folder: Path):
        self.binary = binary
        self.trace = folder / "trace.sonde"

    def record(self, program: Command) -> Command:
        return [self.binary, "record", "-o", self.trace, "--", *program]

    def report(self) -> Command:
        return [self.binary, "report", self.trace]

    def layers(self) -> list[str]:
        """Those that were recorded. Raises BenchError if anything was lost."""
        info = json.loads(run([self.binary, "info", self.trace, "--format", "json"])[1])
        if info["lost_events"] or not info["complete"] or info["functions"]["skipped"]:
            raise BenchError("sonde lost something:\n" + run([self.binary, "info", self.trace])[1])
        return [name for name, layer in info["layers"].items() if layer["recorded"]]

    def calls(self) -> int:
        if not {"user", "library"} <= set(self.layers()):
            raise BenchError("sonde did not record function calls; see `sonde doctor`")
        rows = json.loads(run([*self.report(), "--format", "json"])[1])["rows"]
        return sum(row["calls"] for row in rows if row["layer"] in ("user", "library"))

    def size(self) -> int:
        return self.trace.stat().st_size

    def discard(self) -> None:
        self.trace.unlink(missing_ok=True)


class Uftrace:
    name = "uftrace"

    def __init__(self, folder: Path):
        self.trace = folder / "uftrace.data"

    def record(self, program: Command) -> Command:
        return ["uftrace", "record", "-P", ".", "-d", self.trace, *program]

    def report(self) -> Command:
        return ["uftrace", "report", "--no-pager", "-d", self.trace]

    def calls(self) -> int:
        rows = re.findall(r"^ *(\d+) +(\S+)", run([*self.report(), "-f", "call"])[1], re.M)
        return sum(int(calls) for calls, name in rows if not name.startswith("linux:"))

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.trace.iterdir())

    def discard(self) -> None:
        shutil.rmtree(self.trace, ignore_errors=True)
