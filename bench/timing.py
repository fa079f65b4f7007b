"""Measures how true sonde's times are, and how fast the commands that analyse them."""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench.__main__ import HERE, compile_program, describe_machine, print_row, verdict
from bench.measure import BenchError, Command, run

PARTS = ("spin", "empty", "readers")
CALLS_PER_STEP = 1000


class Bench:
    def __init__(self, sonde: Path, folder: Path, repeats: int):
        self.sonde = sonde
        self.program = compile_program(HERE / "timing.c", folder)
        self.trace = folder / "trace.sonde"
        self.repeats = range(repeats)

    def record(self, *arguments: str, options: Command = ()) -> str:
        return run([self.sonde, "record", "-o", self.trace, *options, self.program, *arguments])[1]

    def rows(self, *options: str) -> dict[str, Any]:
        report = run([self.sonde, "report", self.trace, "--format", "json", *options])[1]
        return {row["name"]: row for row in json.loads(report)["rows"]}

    def spin(self) -> None:
        samples: dict[str, list[tuple[float, float]]] = {}
        for _ in self.repeats:
            # Probes on its own readings of the clock would be in the program's measurement.
            output = self.record("spin", options=["--only", "spin_*"])
            rows = self.rows()
            for name, own in map(str.split, output.splitlines()):
                samples.setdefault(name, []).append((float(own), rows[name]["mean_ns"]))
        print("\nFunctions that spin: mean time of a call")
        print_row("", "its own", "reported", "error", "target")
        for name, runs in samples.items():
            own_ns, reported = sorted(runs, key=lambda each: each[1] / each[0])[len(runs) // 2]
            error = reported / own_ns - 1
            cells = f"{own_ns / 1e3:.3f} µs", f"{reported / 1e3:.3f} µs", f"{error:+.2%}", "≤ 3%"
            print_row(name, *cells, verdict(abs(error) <= 0.03))

    def own_time(self, *options: str) -> int:
        """The parent's total, less the interrupts and preemption that a longer run attracts."""
        rows = self.rows(*options)
        return int(rows["parent"]["self_ns"] + rows["empty"]["self_ns"])

    def empty(self) -> None:
        untraced = min(int(run([self.program, "empty"])[1]) for _ in self.repeats)
        samples = []
        for _ in self.repeats:
            self.record("empty")
            raw, corrected = self.own_time("--raw"), self.own_time()
            samples.append(
                (1 - abs(corrected - untraced) / (raw - untraced), untraced, raw, corrected)
            )
        removed, *times = sorted(samples)[len(samples) // 2]
        print("\nA parent of a million empty calls")
        print_row("", "untraced", "raw", "corrected", "error gone", "target")
        cells = *(f"{ns / 1e6:.2f} ms" for ns in times), f"{removed:.0%}", "≥ 75%"
        print_row("parent and children", *cells, verdict(removed >= 0.75))

    def readers(self, calls: int) -> None:
        steps = calls // CALLS_PER_STEP
        self.record("many", str(steps))

        def seconds(command: str, *arguments: str | Path) -> float:
            line: Command = [self.sonde, command, self.trace, *arguments]
            return statistics.median(run(line)[0].wall_ns for _ in self.repeats) / 1e9

        report = seconds("report")
        print(f"\nA trace of {calls:,} calls")
        print_row("", "per trace", "of report", "target")
        print_row("report", f"{report:.3f} s", f"({report * 1e9 / calls:.1f} ns/call)")
        for title, took, most in (
            ("why", seconds("why"), 2),
            ("why --function", seconds("why", "--function", "step"), 2),
            ("check", seconds("check", "--budget", "max(step) < 100s"), 2),
            ("diff", seconds("diff", self.trace) / 2, 2),
            ("flow, the last call", seconds("flow", "-f", "step", "--call", str(steps)), 1),
        ):
            ratio = took / report
            print_row(title, f"{took:.3f} s", f"{ratio:.2f}×", f"≤ {most}×", verdict(ratio <= most))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench timing", description=__doc__)
    add = parser.add_argument
    add("--bin", type=Path, required=True, metavar="PATH", help="sonde")
    add("--part", action="append", choices=PARTS, help="repeatable (default: all)")
    add("--repeats", type=int, default=5, metavar="N", help="default: %(default)s")
    add("--calls", type=int, default=100_000_000, metavar="N", help="default: %(default)s")
    options = parser.parse_args()
    if options.repeats < 1 or options.calls < CALLS_PER_STEP:
        parser.error(f"--repeats must be positive, and --calls at least {CALLS_PER_STEP}")
    parts = options.part or PARTS
    print(f"{describe_machine()}; medians of {options.repeats} runs")
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        bench = Bench(options.bin.resolve(), Path(scratch), options.repeats)
        if "spin" in parts:
            bench.spin()
        if "empty" in parts:
            bench.empty()
        if "readers" in parts:
            bench.readers(options.calls)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as failure:
        sys.exit(f"bench: {failure}")
