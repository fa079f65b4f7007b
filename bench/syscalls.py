"""What recording adds to a system call, beside perf's tracepoints."""

import json
from pathlib import Path

from bench.measure import BenchError, Command, Cost, medians_of, run
from bench.tracers import Sonde

BYTES = 5_000_000
PERF_SHARE = 10  # perf copies this much less, or its file would take a gigabyte.


def copy(count: int) -> Command:
    return ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={count}", "status=none"]


def added_per_call(recorder: Command, count: int) -> Cost:
    """The cost of starting and ending a recording is measured too, and left out."""
    idle, bare, traced = (
        run(command)[0]
        for command in ([*recorder, *copy(0)], copy(count), [*recorder, *copy(count)])
    )
    return Cost(*((all - own - fixed) / (2 * count) for all, own, fixed in zip(traced, bare, idle)))


def measure(sonde: Sonde, folder: Path, repeats: int, scale: float, peer: bool) -> list[Cost]:
    """The medians of sonde, and of perf."""
    count = max(int(BYTES * scale), PERF_SHARE)
    data = folder / "perf.data"
    perf: Command = ["perf", "record", "-q", "-e", "raw_syscalls:*", "-o", data, "--"]
    only_syscalls: Command = [sonde.binary, "record", "--layers", "syscall", "-o", sonde.trace]
    ours, theirs = [], []
    for _ in range(repeats):
        ours.append(added_per_call(only_syscalls, count))
        sonde.layers()
        rows = json.loads(run([*sonde.report(), "--layer", "syscall", "--format", "json"])[1])
        if [row["calls"] for row in rows["rows"] if row["name"] == "write"] != [count]:
            raise BenchError(f"sonde did not record {count:,} writes")
        sonde.discard()
        if peer:
            theirs.append(added_per_call(perf, count // PERF_SHARE))
            for path in folder.glob("perf.data*"):
                path.unlink()
    return [Cost(*medians_of(costs)) for costs in (ours, theirs) if costs]
