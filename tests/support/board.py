"""The emulated boards of tests/board, shared by all the tests that run at one time."""

import contextlib
import fcntl
import io
import os
import shlex
import shutil
import subprocess
import tarfile
import threading
import uuid
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator, NamedTuple

from support.process import Argument, Outcome, execute

SCRIPT = Path(__file__).resolve().parents[1] / "board"
TIMEOUT = 600


class Port(NamedTuple):
    """One of Debian's architectures."""

    triple: str
    emulator: str


PORTS = {
    "arm64": Port("aarch64-linux-gnu", "qemu-system-aarch64"),
    "armhf": Port("arm-linux-gnueabihf", "qemu-system-arm"),
    "armel": Port("arm-linux-gnueabi", "qemu-system-arm"),
    "i386": Port("i686-linux-gnu", "qemu-system-i386"),
}
NAMES = [*PORTS, "arm64-bti", "arm64-16k", "armhf-on-arm64", "armhf-5.10"]


def port_of(name: str) -> str:
    return name.split("-")[0]


@dataclass(frozen=True)
class Board:
    """Other tests use it too: work in a folder of your own, and change no setting of the kernel."""

    name: str
    config: Path
    host: str

    @property
    def triple(self) -> str:
        return PORTS[port_of(self.name)].triple

    @property
    def unprivileged(self) -> "Board":
        return replace(self, host=f"board-{self.name}-user")

    @property
    def rsh(self) -> list[str]:
        """A connection for each thread: dropbear loses a status when two commands end at once."""
        socket = self.config.with_name(f"ssh-%r-{threading.get_native_id()}")
        return ["ssh", "-F", str(self.config), "-S", str(socket), "-o", "ControlPersist=60"]

    @property
    def target(self) -> list[str]:
        """The options that make sonde use it."""
        return ["--target", self.host, "--rsh", shlex.join(self.rsh)]

    def shell(self, script: str, stdin: bytes = b"", timeout: float = TIMEOUT) -> Outcome:
        return execute([*self.rsh, self.host, script], self.config.parent, timeout, stdin)

    def run(self, *command: Argument, stdin: bytes = b"") -> Outcome:
        return self.shell(shlex.join(map(str, command)), stdin)

    def put(self, *files: Path) -> Path:
        """Copies them into a new folder on the board, and returns that."""
        folder = Path("/tmp", uuid.uuid4().hex[:12])
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            for file in files:
                tar.add(file, file.name)
        outcome = self.shell(f"mkdir {folder} && exec tar -xoC {folder}", archive.getvalue())
        assert outcome.status == 0, outcome.messages
        return folder


def lack(name: str) -> str | None:
    """What this machine would need to boot that board and to compile for it."""
    port = PORTS[port_of(name)]
    tools = [port.emulator, f"{port.triple}-g++", "cpio", "ssh", "apt-get"]
    return next((tool for tool in tools if not shutil.which(tool)), None)


def command(verb: str, name: str) -> str:
    return subprocess.check_output([SCRIPT, verb, name], text=True).strip()


@contextlib.contextmanager
def booted(name: str) -> Iterator[Board]:
    """The last user to leave takes the board down, unless it was booted by hand."""
    folder = Path(os.environ.get("BOARD_CACHE") or Path.home() / ".cache/sonde-board", name)
    folder.mkdir(parents=True, exist_ok=True)
    ours = folder / "booted-by-tests"
    with open(folder / "users", "w") as users:
        fcntl.flock(users, fcntl.LOCK_SH)
        try:
            if subprocess.call([SCRIPT, "is-up", name]) != 0:
                ours.touch()
            yield Board(name, Path(command("up", name)), f"board-{name}")
        finally:
            fcntl.flock(users, fcntl.LOCK_UN)
            with contextlib.suppress(BlockingIOError, FileNotFoundError):
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                ours.unlink()
                command("down", name)
