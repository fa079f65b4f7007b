"""Counts the instructions that tracing adds to a call, entry and exit together, on each CPU."""

import contextlib
import os
import subprocess
from typing import Iterator, NamedTuple

from bench.measure import BenchError, Command, output_of, run
from bench.session import HERE, Part, Session
from bench.table import Row

BOARD = HERE.parent / "tests/board"


class Setup(NamedTuple):
    cpu: str
    triple: str
    board: str = ""  # Without one, it runs on this machine.
    options: tuple[str, ...] = ()


SETUPS = [
    Setup("x86-64", "x86_64-linux-gnu"),
    Setup("i386", "i686-linux-gnu"),
    Setup("arm64", "aarch64-linux-gnu", "arm64"),
    Setup("armhf", "arm-linux-gnueabihf", "armhf"),
    Setup("armel", "arm-linux-gnueabi", "armel"),
    Setup("armel", "arm-linux-gnueabi", "armel", ("--clock", "kernel")),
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


def added(session: Session, setup: Setup) -> float:
    """The instructions in a turn of the loop when traced, less those when not."""
    program, source = session.scratch / "instructions", HERE / "programs/instructions.c"
    run([f"{setup.triple}-gcc", "-O2", "-static", source, "-o", program])

    def difference(untraced: Command, traced: Command, *options: str) -> float:
        sonde = session.sonde.using("--only", "empty", *setup.options, *options)
        return float(output_of(sonde.record(traced))) - float(output_of(untraced))

    if not setup.board:
        return difference([program, "step"], [program, "step"])
    with counting_board(setup.board) as config:
        host, there = f"board-{setup.board}", "/tmp/instructions"
        ssh = ["ssh", "-F", config, host]
        with open(program, "rb") as file:
            subprocess.run([*ssh, f"cat >{there} && chmod +x {there}"], stdin=file, check=True)
        return difference([*ssh, there], [there], "--target", host, "--rsh", f"ssh -F '{config}'")


def instructions(session: Session) -> Iterator[Row]:
    for setup in SETUPS:
        if not session.cpus or setup.cpu in session.cpus:
            input = " ".join([setup.cpu, *setup.options])
            yield Row("instructions", "added", input, added(session, setup), "{:,.0f}".format)


PART = Part("Instructions per call", {("instructions",): instructions})
