"""Measures the exports that list every call beside `uftrace dump --chrome`, on SQLite."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench.__main__ import HERE, WORKLOADS, compile_program, describe_machine, print_row, verdict
from bench.measure import BenchError, Command, Cost, medians_of, run
from bench.tracers import Sonde, Uftrace

FACTOR = 5


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench export", description=__doc__)
    add = parser.add_argument
    add("--bin", type=Path, required=True, metavar="PATH", help="sonde")
    add("--repeats", type=int, default=5, metavar="N", help="default: %(default)s")
    add("--scale", type=float, default=0.15, help="size of the workload (default: %(default)s)")
    options = parser.parse_args()
    if options.repeats < 1 or options.scale <= 0:
        parser.error("--repeats and --scale must be positive")

    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        folder = Path(scratch)
        sonde, peer = Sonde(options.bin.resolve(), folder), Uftrace(folder)
        program = compile_program(HERE / "workloads/sqlite.c", folder, WORKLOADS["sqlite"], "-lm")
        run(sonde.record([program, str(options.scale)]))
        run(peer.record([program, str(options.scale)]))
        calls = sonde.calls()
        print(f"{describe_machine()}; medians of {options.repeats} runs on {calls:,} calls")

        def per_call(command: Command, count: int) -> tuple[float, float]:
            """The wall time and the bytes, into a new file."""
            out = folder / "out"
            costs = []
            for _ in range(options.repeats):
                out.unlink(missing_ok=True)
                costs.append(run(["sh", "-c", 'exec "$@" >"$0"', out, *command])[0])
            return Cost(*medians_of(costs)).wall_ns / count, out.stat().st_size / count

        dump: Command = ["uftrace", "dump", "--chrome", "--no-pager", "-d", peer.trace]
        theirs, size = per_call(dump, peer.calls())
        print_row("for each call", "time", "bytes", "speed", "target")
        print_row("uftrace dump --chrome", f"{theirs:.0f} ns", f"{size:.0f}")
        for kind in "chrome", "perfetto":
            ours, size = per_call([sonde.binary, "export", sonde.trace, "--format", kind], calls)
            target = f"≥ {FACTOR}×", verdict(ours * FACTOR <= theirs)
            print_row(kind, f"{ours:.0f} ns", f"{size:.0f}", f"{theirs / ours:.1f}×", *target)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as failure:
        sys.exit(f"bench: {failure}")
