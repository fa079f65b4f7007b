"""Counts the instructions that tracing adds to a call, entry and exit together, on each CPU."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator, NamedTuple

from bench.measure import BenchError, Command, run

HERE = Path(__file__).resolve().parent
BOARD = HERE.parent / "tests/board"


class Row(NamedTuple):
    cpu: str
    triple: str
    board: str = ""  # Without one, it runs on this machine.
    options: tuple[str, ...] = ()


ROWS = [
    Row("x86-64", "x86_64-linux-gnu"),
    Row("i386", "i686-linux-gnu"),
    Row("arm64", "aarch64-linux-gnu", "arm64"),
    Row("armhf", "arm-linux-gnueabihf", "armhf"),
    Row("armel", "arm-linux-gnueabi", "armel"),
    Row("armel", "arm-linux-gnueabi", "armel", ("--clock", "kernel")),
]


@contextlib.contextmanager
def counting_board(name: str) -> Iterator[str]:
    """Boots a board whose clock counts instructions, and gives its ssh configuration."""
    if subprocess.call([BOARD, "is-up", name]) == 0:
        raise BenchError(f"the board {name} is in use; stop it with `tests/board down {name}`")
    settings = {**os.environ, "BOARD_CPUS": "1", "BOARD_QEMU": "-icount shift=0"}
    try:
        yield subprocess.check_output([BOARD, "up", name], env=settings, text=True).strip()
    finally:
        subprocess.call([BOARD, "down", name])


def count(row: Row, sonde: Path, folder: Path) -> tuple[float, float]:
    """The instructions in a turn of the loop, untraced and traced."""
    program = folder / "instructions"
    run([f"{row.triple}-gcc", "-O2", "-static", HERE / "instructions.c", "-o", program])
    record: Command = [sonde, "record", "-o", folder / "trace", "--only", "empty", *row.options]
    if not row.board:
        return float(run([program, "step"])[1]), float(run([*record, program, "step"])[1])
    with counting_board(row.board) as config:
        host, there = f"board-{row.board}", "/tmp/instructions"
        ssh = ["ssh", "-F", config, host]
        with open(program, "rb") as file:
            subprocess.run([*ssh, f"cat >{there} && chmod +x {there}"], stdin=file, check=True)
        target = ["--target", host, "--rsh", f"ssh -F '{config}'"]
        return float(run([*ssh, there])[1]), float(run([*record, *target, there])[1])


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench instructions", description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, metavar="PATH", help="sonde")
    cpus = dict.fromkeys(row.cpu for row in ROWS)
    parser.add_argument("--cpu", action="append", choices=cpus, help="repeatable (default: all)")
    options = parser.parse_args()
    print(f"{'CPU':<24}{'untraced':>10}{'traced':>10}{'added':>10}")
    for row in ROWS:
        if options.cpu and row.cpu not in options.cpu:
            continue
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            untraced, traced = count(row, options.bin.resolve(), Path(folder))
        title = " ".join([row.cpu, *row.options])
        print(f"{title:<24}{untraced:>10.1f}{traced:>10.1f}{traced - untraced:>10.1f}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
