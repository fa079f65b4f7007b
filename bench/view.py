"""Measures `sonde view` on a long run of SQLite: its size, and the times to write and open it."""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from bench.__main__ import HERE, WORKLOADS, compile_program, describe_machine, print_row, verdict
from bench.measure import BenchError, Command, Cost, medians_of, peak_megabytes, run
from bench.tracers import Sonde
from support.browser import launch

SIZE_LIMIT_MB = 20
FACTOR = 3
OPENING_LIMIT_S = 2


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench view", description=__doc__)
    add = parser.add_argument
    add("--bin", type=Path, required=True, metavar="PATH", help="sonde")
    add("--repeats", type=int, default=5, metavar="N", help="default: %(default)s")
    add("--scale", type=float, default=3.4, help="default: %(default)s, for 100 million calls")
    options = parser.parse_args()
    if options.repeats < 1 or options.scale <= 0:
        parser.error("--repeats and --scale must be positive")
    chromium = shutil.which("chromium")
    if not chromium:
        raise BenchError("it needs chromium")

    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        folder = Path(scratch)
        sonde = Sonde(options.bin.resolve(), folder)
        program = compile_program(HERE / "workloads/sqlite.c", folder, WORKLOADS["sqlite"], "-lm")
        run(sonde.record([program, str(options.scale)]))
        print(f"{describe_machine()}; medians of {options.repeats} runs on {sonde.calls():,} calls")

        page = folder / "page.html"
        view: Command = [sonde.binary, "view", sonde.trace, "-o", page]
        rounds = [(run(view)[0], run(sonde.report())[0]) for _ in range(options.repeats)]
        ours, report = (Cost(*medians_of(costs)).wall_ns for costs in zip(*rounds))
        size = page.stat().st_size / 1e6
        print_row("", "", "of report", "target")
        print_row(
            "size", f"{size:.1f} MB", "", f"≤ {SIZE_LIMIT_MB}", verdict(size <= SIZE_LIMIT_MB)
        )
        target = f"≤ {FACTOR}×", verdict(ours <= FACTOR * report)
        print_row("time to write", f"{ours / 1e9:.2f} s", f"{ours / report:.2f}×", *target)
        print_row("peak memory", f"{peak_megabytes(view):.0f} MB")
        with launch(chromium) as browser:
            for name in "tables", "flame", "timeline":
                times = [browser.open(page, f"#view={name}") for _ in range(options.repeats)]
                if browser.complaints() or not browser.texts(f"#{name}"):
                    raise BenchError(f"the page failed: {browser.complaints()}")
                took = statistics.median(times)
                target = f"≤ {OPENING_LIMIT_S} s", verdict(took <= OPENING_LIMIT_S)
                print_row(f"time to open at the {name}", f"{took:.2f} s", "", *target)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as failure:
        sys.exit(f"bench: {failure}")
