"""How long attaching stops the SQLite workload."""

import re
import statistics
import subprocess
import time
from pathlib import Path

from bench.measure import BenchError, run
from bench.tracers import Sonde

LONG_ENOUGH = "1000"  # The workload's scale.


def attach_once(sonde: Sonde, workload: Path) -> float:
    with subprocess.Popen([workload, LONG_ENOUGH], stdout=subprocess.DEVNULL) as process:
        try:
            time.sleep(0.2)
            run(
                [
                    sonde.binary,
                    "record",
                    "-o",
                    sonde.trace,
                    "-p",
                    str(process.pid),
                    "--duration=20ms",
                ]
            )
        finally:
            process.kill()
    stop = re.search(
        r"stopped\s+it\s+for\s+([\d.]+)\s+(ms|µs)", run([sonde.binary, "info", sonde.trace])[1]
    )
    if stop is None or sonde.calls() == 0:
        raise BenchError("sonde did not attach to the workload")
    sonde.discard()
    return float(stop[1]) / (1 if stop[2] == "ms" else 1000)


def measure(sonde: Sonde, workload: Path, repeats: int) -> float:
    """Milliseconds by sonde's own clock, from before the first stop to after the last release."""
    return statistics.median(attach_once(sonde, workload) for _ in range(repeats))
