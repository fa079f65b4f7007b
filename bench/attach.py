"""How long attaching stops the SQLite workload."""

import re
import subprocess
import time
from pathlib import Path

from bench.measure import BenchError, medians_of, run
from bench.tracers import Sonde

LONG_ENOUGH = "1000"  # The workload's scale.


def time_off_cpu_ms(pid: int) -> float:
    """The workload never blocks, so this grows only while it is stopped or waits for a CPU."""
    on_cpu_ns = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
    return (time.monotonic_ns() - on_cpu_ns) / 1e6


def attach_once(sonde: Sonde, workload: Path) -> tuple[float, float]:
    with subprocess.Popen([workload, LONG_ENOUGH], stdout=subprocess.DEVNULL) as process:
        try:
            time.sleep(0.2)
            before = time_off_cpu_ms(process.pid)
            run(
                [
                    sonde.binary,
                    "record",
                    "-o",
                    sonde.trace,
                    "-p",
                    str(process.pid),
                    "--duration=1ms",
                ]
            )
            lost = time_off_cpu_ms(process.pid) - before
        finally:
            process.kill()
    stop = re.search(
        r"stopped\s+it\s+for\s+([\d.]+)\s+(ms|µs)", run([sonde.binary, "info", sonde.trace])[1]
    )
    if stop is None or sonde.calls() == 0:
        raise BenchError("sonde did not attach to the workload")
    sonde.discard()
    return float(stop[1]) / (1 if stop[2] == "ms" else 1000), lost


def measure(sonde: Sonde, workload: Path, repeats: int) -> list[float]:
    """In milliseconds: the stop by sonde's own clock, and all that a round kept it off the CPU."""
    return medians_of([attach_once(sonde, workload) for _ in range(repeats)])
