"""Measures sonde beside its peers, and prints Markdown. docs/performance.md gives the method."""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

from bench.measure import BenchError, output_of
from bench.parts import accuracy, calls, extremes, instructions, readers, starts
from bench.session import HERE, WORKLOADS, Part, Session, record
from bench.table import Row, markdown
from bench.tracers import Sonde, Uftrace

DEFAULT_PARTS = [calls.PART, starts.PART, readers.PART, extremes.PART, accuracy.PART]
PARTS = [*DEFAULT_PARTS, instructions.PART]  # The last one boots emulated boards.
GROUPS = {
    "speed": ["every", "cpu", "bytes", "report"],
    "floor": ["counter", "true"],
    "memory": ["billion"],
    "timing": ["spin", "correction", "flow", "why", "check", "diff"],
    "bounded": ["keep-slow", "last"],
    "export": ["folded", "chrome", "perfetto", "pprof", "callgrind"],
}


def parse_options() -> argparse.Namespace:
    lines = ["rows:", *(f"  {part.title}: {' '.join(part.names())}" for part in PARTS), "groups:"]
    lines += [f"  {group}: {' '.join(names)}" for group, names in GROUPS.items()]
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="\n".join(lines),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="a row or a group (default: all but instructions)")
    add("--part", action="append", default=[], metavar="ROW", help="the same as ROW")
    add("--bin", type=Path, required=True, metavar="PATH", help="sonde")
    add("--workload", action="append", choices=WORKLOADS, help="for rows that run on each of them")
    cpus = dict.fromkeys(setup.cpu for setup in instructions.SETUPS)
    add("--cpu", action="append", choices=cpus, help="for the row `instructions`")
    add("--repeats", type=int, default=3, metavar="N", help="default: %(default)s")
    add("--scale", type=float, default=1, help="size of the inputs (default: %(default)s)")
    add("--no-peer", action="store_true", help="leave out uftrace, perf and objdump")
    add("--folder", type=Path, default=HERE.parent / "build", help="for programs and traces")
    options = parser.parse_intermixed_args()
    if options.repeats < 1 or not options.scale >= 0.01:
        parser.error("--repeats must be at least 1, and --scale at least 0.01")
    asked = options.rows + options.part or [name for p in DEFAULT_PARTS for name in p.names()]
    options.names = {name for each in asked for name in GROUPS.get(each, [each])}
    if unknown := options.names.difference(*(part.names() for part in PARTS)):
        parser.error(f"there is no row {', '.join(sorted(unknown))}; --help lists them")
    return options


def describe(session: Session) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    cpu = model[1] if model else platform.machine()
    tools = ["cc", "rustc", *(["uftrace", "perf", "objdump"] if session.uftrace else [])]
    versions = [re.findall(r"\d+\.[\d.]*\d", output_of([tool, "--version"]))[0] for tool in tools]
    record(session.sonde, ["true"], "")
    return textwrap.fill(
        f"{cpu}, {len(os.sched_getaffinity(0))} cores, Linux {platform.release()}; "
        f"{', '.join(map(' '.join, zip(tools, versions)))}. "
        f"Layers: {', '.join(session.sonde.recorded_layers())}. "
        f"Scale {session.scale:g}, repeats {session.repeats}.",
        100,
    )


def print_part(session: Session, part: Part) -> list[Row]:
    """Prints the rows so far even if a measurement fails."""
    rows: list[Row] = []
    try:
        for names, measurement in part.measurements.items():
            if wanted := [name for name in dict.fromkeys(names) if session.wants(name)]:
                start = time.monotonic()
                rows.extend(row for row in measurement(session) if session.wants(row.name))
                print(f"{' '.join(wanted)}: {time.monotonic() - start:.0f} s", file=sys.stderr)
    finally:
        measures = [(row.name, row.measure) for row in rows]
        rows.sort(key=lambda r: (part.names().index(r.name), measures.index((r.name, r.measure))))
        if rows:
            print(f"\n### {part.title}\n\n{markdown(rows)}", flush=True)
    return rows


def main(options: argparse.Namespace) -> None:
    built = options.folder.resolve() / "bench-programs"
    built.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=built.parent) as folder:
        scratch = Path(folder)
        session = Session(
            sonde=Sonde(options.bin.resolve(), scratch / "trace.sonde"),
            uftrace=None if options.no_peer else Uftrace(scratch / "uftrace.data"),
            scratch=scratch,
            built=built,
            names=options.names,
            workloads=options.workload or list(WORKLOADS),
            cpus=options.cpu,
            repeats=options.repeats,
            scale=options.scale,
        )
        os.environ["XDG_CACHE_HOME"] = str(session.plan_cache())
        print(describe(session), flush=True)
        results = [row.met for part in PARTS for row in print_part(session, part)]
    print(f"\nTargets: {results.count(True)} met, {results.count(False)} missed.")


if __name__ == "__main__":
    try:
        main(parse_options())
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
