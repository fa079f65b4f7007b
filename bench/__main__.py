"""Measures sonde beside `uftrace record -P .`. docs/performance.md gives the method."""

import argparse
import os
import platform
import re
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench import attach, syscalls
from bench.measure import BenchError, Command, Cost, medians_of, peak_megabytes, run
from bench.tracers import Sonde, Tracer, Uftrace

HERE = Path(__file__).resolve().parent
WORKLOADS = {"sqlite": "-l:libsqlite3.a", "lua": "-l:liblua5.4.a"}
PARTS = ("floor", "speed", "syscalls", "attach", "memory")
MEMORY_LIMIT_MB = 100
FLAT = 1.25  # The most that peak memory may grow while the run grows tenfold.


class PerCall(NamedTuple):
    """What one traced run cost for each call that it recorded."""

    calls: float
    wall_ns: float
    cpu_ns: float
    size: float
    report_ns: float


def compile_program(source: Path, folder: Path, *libraries: str) -> Path:
    run(["cc", "-O2", source, "-o", folder / source.stem, *libraries])
    return folder / source.stem


def print_row(measure: str, *cells: str) -> None:
    print(f"  {measure:<30}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


def verdict(holds: bool) -> str:
    return "met" if holds else "MISSED"


def measure_floor(sonde: Sonde, folder: Path, repeats: int) -> None:
    counter = compile_program(HERE / "counter.c", folder)
    reads = statistics.median(float(run([counter])[1]) for _ in range(repeats))
    costs = []
    for _ in range(repeats):
        sonde.discard()
        costs.append(run(sonde.record(["true"]))[0])
    print(f"\nFixed costs, with the layers {', '.join(sonde.layers())}")
    print_row("two bare counter reads", f"{reads:.1f} ns")
    print_row("sonde record true", f"{Cost(*medians_of(costs)).wall_ns / 1e6:.0f} ms")
    sonde.discard()


def trace_once(tracer: Tracer, program: Command, untraced: Cost, output: str) -> PerCall:
    cost, traced_output = run(tracer.record(program))
    if traced_output != output:
        raise BenchError(f"{tracer.name} changed the output of {program[0]}")
    report_ns = run(tracer.report())[0].wall_ns
    calls, size = tracer.calls(), tracer.size()
    tracer.discard()
    if calls == 0:
        raise BenchError(f"{tracer.name} recorded no call of {program[0]}")
    totals = cost.wall_ns - untraced.wall_ns, cost.cpu_ns - untraced.cpu_ns, size, report_ns
    return PerCall(calls, *(total / calls for total in totals))


def measure_speed(tracers: list[Tracer], program: Command, repeats: int) -> None:
    output = run(program)[1]
    untraced: list[Cost] = []
    samples: dict[str, list[PerCall]] = {tracer.name: [] for tracer in tracers}
    for repeat in range(repeats):
        untraced.append(run(program)[0])
        for tracer in tracers[:: -1 if repeat % 2 else 1]:
            samples[tracer.name].append(trace_once(tracer, program, untraced[-1], output))
    medians = [PerCall(*medians_of(runs)) for runs in samples.values()]

    print(f"\n{Path(program[0]).name}: {Cost(*medians_of(untraced)).wall_ns / 1e6:.0f} ms untraced")
    print_row("", *samples, *(["ratio", "target"] if len(medians) > 1 else []))
    print_row("calls recorded", *(f"{each.calls:,.0f}" for each in medians))
    for title, key, factor in (
        ("wall time added per call", "wall_ns", 5),
        ("CPU time added per call", "cpu_ns", 4),
        ("report, per call", "report_ns", 20),
    ):
        ours, *theirs = (getattr(each, key) for each in medians)
        cells = [f"{value:.1f} ns" for value in (ours, *theirs)]
        for peer in theirs:
            cells += [f"1/{peer / ours:.1f}", f"≤ 1/{factor}", verdict(ours * factor <= peer)]
        print_row(title, *cells)
    sizes = [f"{each.size:.2f}" for each in medians] + [""] * (len(medians) - 1)
    print_row("bytes per call", *sizes, "≤ 1", verdict(medians[0].size <= 1))
    spreads = (sorted(each.wall_ns for each in runs) for runs in samples.values())
    print_row("range of wall time added", *(f"{each[0]:.1f}–{each[-1]:.1f}" for each in spreads))


def measure_syscalls(sonde: Sonde, folder: Path, options: argparse.Namespace) -> None:
    ours, *theirs = syscalls.measure(
        sonde, folder, options.repeats, options.scale, not options.no_peer
    )
    print("\ndd bs=1: added per system call")
    print_row("", "sonde", *["perf" for _ in theirs])
    print_row("wall time", *(f"{each.wall_ns:.1f} ns" for each in (ours, *theirs)))
    print_row("CPU time", *(f"{each.cpu_ns:.1f} ns" for each in (ours, *theirs)))
    print_row("target", "≤ 60 ns", verdict(ours.wall_ns <= 60))
    for peer in theirs:
        ratio = f"1/{peer.wall_ns / ours.wall_ns:.1f}"
        print_row("against perf", ratio, "≤ 1/10", verdict(ours.wall_ns * 10 <= peer.wall_ns))


def measure_attach(sonde: Sonde, binary: Path, repeats: int) -> None:
    stop = attach.measure(sonde, binary, repeats)
    print(f"\n{binary.name}: record -p")
    print_row("attaching stops it for", f"{stop:.1f} ms", "≤ 20 ms", verdict(stop <= 20))


def measure_memory(sonde: Sonde, binary: Path, scale: float) -> None:
    peaks: dict[str, list[float]] = {"untraced": [], "record": [], "report": []}
    calls = []
    for factor in (1, 10):
        program: Command = [binary, str(scale * factor)]
        peaks["untraced"].append(peak_megabytes(program))
        peaks["record"].append(peak_megabytes(sonde.record(program)))
        peaks["report"].append(peak_megabytes(sonde.report()))
        calls.append(sonde.calls())
        sonde.discard()
    print(f"\n{binary.name}: peak memory")
    print_row("", "1×", "10×", "growth", "target")
    print_row("calls recorded", *(f"{each:,}" for each in calls))
    for name, (short, long) in peaks.items():
        cells = [f"{short:.0f} MB", f"{long:.0f} MB", f"{long / short:.2f}×"]
        if name != "untraced":
            holds = max(short, long) <= MEMORY_LIMIT_MB and long <= short * FLAT
            cells += [f"≤ {MEMORY_LIMIT_MB}, flat", verdict(holds)]
        print_row(name, *cells)


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    cpu = model[1] if model else platform.machine()
    return f"{cpu}, {len(os.sched_getaffinity(0))} cores, Linux {platform.release()}"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("--bin", type=Path, required=True, metavar="PATH", help="sonde")
    add("--part", action="append", choices=PARTS, help="repeatable (default: all)")
    add("--workload", action="append", choices=WORKLOADS, help="repeatable (default: all)")
    add("--repeats", type=int, default=5, metavar="N", help="default: %(default)s")
    add("--scale", type=float, default=1, help="size of the workloads (default: %(default)s)")
    add(
        "--no-peer",
        action="store_true",
        help="leave out uftrace and perf, which take most of the time",
    )
    add("--folder", type=Path, default=HERE.parent / "build", help="where traces are written")
    options = parser.parse_args()
    if options.repeats < 1 or options.scale <= 0:
        parser.error("--repeats and --scale must be positive")
    return options


def main(options: argparse.Namespace, folder: Path) -> None:
    parts = options.part or PARTS
    sonde = Sonde(options.bin.resolve(), folder)
    tracers: list[Tracer] = [sonde] if options.no_peer else [sonde, Uftrace(folder)]
    print(f"{describe_machine()}; medians of {options.repeats} runs")
    if "floor" in parts:
        measure_floor(sonde, folder, options.repeats)
    if "syscalls" in parts:
        measure_syscalls(sonde, folder, options)
    for name in options.workload or WORKLOADS:
        binary = compile_program(HERE / f"workloads/{name}.c", folder, WORKLOADS[name], "-lm")
        if "speed" in parts:
            measure_speed(tracers, [binary, str(options.scale)], options.repeats)
        if "attach" in parts and name == "sqlite":
            measure_attach(sonde, binary, options.repeats)
        if "memory" in parts:
            measure_memory(sonde, binary, options.scale)


if __name__ == "__main__":
    arguments = parse_options()
    try:
        with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.folder) as scratch:
            main(arguments, Path(scratch).resolve())
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
