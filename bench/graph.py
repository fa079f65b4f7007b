"""Measures `sonde graph` on cc1plus beside `objdump -d`. docs/graph.md gives the method."""

import argparse
import sys
from pathlib import Path

from bench.__main__ import describe_machine, print_row, verdict
from bench.measure import BenchError, Command, Cost, medians_of, peak_megabytes, run

MEMORY_LIMIT_MB = 300
FACTOR = 10
# The first has more paths than can be counted. The second has only possible ones.
QUERIES = {
    "paths to malloc": ["--function", "c_parse_file", "--paths-to", "malloc"],
    "paths through pointers": ["--function", "xmalloc", "--paths-to", "c_parse_file"],
    "recursion": ["--recursion"],
}


def discarding(command: Command) -> Command:
    return ["sh", "-c", 'exec "$@" >/dev/null', "sh", *command]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench graph", description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, metavar="PATH", help="sonde")
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="default: %(default)s")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be positive")

    compiler = run(["g++", "-print-prog-name=cc1plus"])[1].strip()
    graph: Command = [options.bin.resolve(), "graph", compiler]
    whole = discarding([*graph, "--format", "json"])
    commands = [whole, discarding(["objdump", "-d", compiler])]
    commands += [[*graph, *query] for query in QUERIES.values()]
    rounds = [[run(command)[0] for command in commands] for _ in range(options.repeats)]
    ours, theirs, *queries = (Cost(*medians_of(costs)) for costs in zip(*rounds))

    print(f"{describe_machine()}; medians of {options.repeats} runs on {compiler}")
    print_row("", "sonde", "objdump -d", "ratio", "target")
    for title, mine, peer in zip(("whole graph, wall time", "whole graph, CPU time"), ours, theirs):
        cells = f"{mine / 1e6:.0f} ms", f"{peer / 1e6:.0f} ms", f"1/{peer / mine:.1f}"
        target = f"≤ 1/{FACTOR}", verdict(mine * FACTOR <= peer)
        print_row(title, *cells, *(target if "wall" in title else ()))
    peak = peak_megabytes(whole)
    limit = f"≤ {MEMORY_LIMIT_MB}", verdict(peak <= MEMORY_LIMIT_MB)
    print_row("peak memory", f"{peak:.0f} MB", "", "", *limit)
    for title, cost in zip(QUERIES, queries):
        print_row(title, f"{cost.wall_ns / 1e6:.0f} ms")


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as failure:
        sys.exit(f"bench: {failure}")
