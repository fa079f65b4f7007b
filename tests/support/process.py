"""Runs a command to its end, and leaves nothing of it running."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator, Mapping, NamedTuple, Sequence

Argument = str | Path


class Outcome(NamedTuple):
    status: int  # Negative for death by signal.
    stdout: bytes
    stderr: bytes

    @property
    def output(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def messages(self) -> str:
        return self.stderr.decode(errors="replace")

    @property
    def shell_status(self) -> int:
        return 128 - self.status if self.status < 0 else self.status


@contextlib.contextmanager
def group_of(process: "subprocess.Popen[bytes]") -> Iterator["subprocess.Popen[bytes]"]:
    """Afterwards, kills the process group that `process` was started as the leader of."""
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def execute(
    command: Sequence[Argument],
    folder: Path,
    timeout: float,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
) -> Outcome:
    """Output goes to files: with a pipe, a forgotten child would keep us waiting."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        with group_of(process):
            process.communicate(stdin, timeout)
        stdout.seek(0)
        stderr.seek(0)
        return Outcome(process.returncode, stdout.read(), stderr.read())
