"""Where a case runs: on this machine, or on an emulated board."""

import contextlib
import os
import platform
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Protocol

from support import privilege
from support.board import Board, port_of
from support.process import Argument

NATIVE_PORT = {"aarch64": "arm64", "armv7l": "armhf", "i686": "i386"}.get(
    platform.machine(), "x86_64"
)


@dataclass
class Run:
    """The commands for one program that has been put in place."""

    untraced: list[Argument]
    record: list[Argument]  # Up to the options that all places share.
    program: Path


class Place(Protocol):
    port: str
    has_perf: bool
    has_tracepoints: bool

    def prepared(self, program: Path, folder: Path) -> contextlib.AbstractContextManager[Run]:
        """`program` has its libraries beside it. The commands will be run in `folder`."""


def files_beside(program: Path) -> list[Path]:
    return [path for path in program.parent.iterdir() if not path.name.startswith(".")]


class Here:
    def __init__(self, sonde: Path, port: str, unprivileged: bool):
        self.sonde = sonde
        self.port = port
        self.drops_root = unprivileged and os.geteuid() == 0
        self.has_perf = privilege.can_count_in_user_space(as_nobody=self.drops_root)
        self.has_tracepoints = not unprivileged and privilege.can_trace_kernel()

    @contextlib.contextmanager
    def prepared(self, program: Path, folder: Path) -> Iterator[Run]:
        sonde, wrapper = self.sonde, []
        if self.drops_root:  # That user can reach neither the build nor the cache.
            for file in [sonde, *files_beside(program)]:
                shutil.copy(file, folder)
            os.chown(folder, privilege.NOBODY, privilege.NOBODY)
            sonde, program, wrapper = (
                folder / sonde.name,
                folder / program.name,
                privilege.AS_NOBODY,
            )
        yield Run([*wrapper, program], [*wrapper, sonde, "record"], program)


class OnBoard:
    def __init__(self, sonde: Path, board: Board, unprivileged: bool):
        self.sonde = sonde
        self.board = board.unprivileged if unprivileged else board
        self.port = port_of(board.name)
        self.has_perf = True
        self.has_tracepoints = not unprivileged

    @contextlib.contextmanager
    def prepared(self, program: Path, folder: Path) -> Iterator[Run]:
        board = self.board
        there = board.put(*files_beside(program)) / program.name
        # The shell stays, to turn a signal into a status.
        untraced: list[Argument] = [*board.rsh, board.host, f"{shlex.quote(str(there))}; exit $?"]
        try:
            yield Run(
                untraced, [self.sonde, "record", *board.target, "--symbols", program.parent], there
            )
        finally:  # What hangs would slow all the later cases.
            end = f"for p in [0-9]*; do [ $p/exe -ef {there} ] && kill -KILL $p; done"
            board.shell(f"cd /proc; {end}; rm -rf {there.parent}")
