"""Measures bounded recording beside plain recording: speed, memory and the size of the file."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench.__main__ import HERE, compile_program, describe_machine, print_row
from bench.measure import BenchError, Command, Cost, medians_of, peak_megabytes, run

CALLS_PER_STEP = 1000
MODES: dict[str, list[str]] = {
    "plain": [],
    "--keep-slow, few slow": ["--keep-slow", "step=1ms"],
    "--keep-slow, all slow": ["--keep-slow", "step=1ns"],
    "--last 1s": ["--last", "1s"],
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench bounded", description=__doc__)
    add = parser.add_argument
    add("--bin", type=Path, required=True, metavar="PATH", help="sonde")
    add("--repeats", type=int, default=3, metavar="N", help="default: %(default)s")
    add("--calls", type=int, default=200_000_000, metavar="N", help="default: %(default)s")
    options = parser.parse_args()
    if options.repeats < 1 or options.calls < CALLS_PER_STEP:
        parser.error(f"--repeats must be positive, and --calls at least {CALLS_PER_STEP}")
    print(f"{describe_machine()}; medians of {options.repeats} runs of {options.calls:,} calls")
    print_row("", "calls/s", "of plain", "CPU/call", "peak memory", "file")
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        trace = Path(scratch) / "trace.sonde"
        program = compile_program(HERE / "timing.c", Path(scratch))
        steps = str(options.calls // CALLS_PER_STEP)
        plain_ns = 0.0
        for title, mode in MODES.items():
            line: Command = [options.bin, "record", "-o", trace, *mode, program, "many", steps]
            cost = Cost(*medians_of([run(line)[0] for _ in range(options.repeats)]))
            plain_ns = plain_ns or cost.wall_ns
            print_row(
                title,
                f"{options.calls * 1e3 / cost.wall_ns:.1f} M",
                f"{cost.wall_ns / plain_ns:.2f}×",
                f"{cost.cpu_ns / options.calls:.1f} ns",
                f"{peak_megabytes(line):.0f} MB",
                f"{trace.stat().st_size / 1e6:.1f} MB",
            )


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as failure:
        sys.exit(f"bench: {failure}")
