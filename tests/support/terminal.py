"""A shell on a pseudo-terminal, to type at."""

import contextlib
import os
import re
import select
import subprocess
import time
from pathlib import Path
from typing import Iterator, Sequence

from support.process import group_of

PROMPT = "shell> "


class Terminal:
    def __init__(self, descriptor: int):
        self.descriptor = descriptor
        self.unread = b""

    def type(self, keys: str, expect: str) -> str:
        """Returns what appeared up to and with the expected pattern."""
        os.write(self.descriptor, keys.encode())
        deadline = time.monotonic() + 30
        while not (match := re.search(expect.encode(), self.unread)):
            left = max(0, deadline - time.monotonic())
            assert select.select([self.descriptor], [], [], left)[0], (expect, self.unread)
            self.unread += os.read(self.descriptor, 4096)
        seen, self.unread = self.unread[: match.end()], self.unread[match.end() :]
        return seen.decode(errors="replace")

    def status(self, keys: str) -> int:
        """Types the keys that end a command, and returns its status."""
        self.type(keys, PROMPT)
        return int(self.type("echo status=$?=\n", f"(?s)status=\\d+=.*{PROMPT}").split("=")[-2])


@contextlib.contextmanager
def shell_on_terminal(
    command: Sequence[str], folder: Path, programs: Sequence[Path]
) -> Iterator[Terminal]:
    """`programs` are folders to put first in PATH."""
    ours, theirs = os.openpty()
    path = ":".join([*map(str, programs), os.environ["PATH"]])
    shell = subprocess.Popen(
        ["setsid", "--ctty", "env", "--default-signal", *command],
        cwd=folder,
        env={"PATH": path, "PS1": PROMPT, "TERM": "xterm", "HISTFILE": ""},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    )
    os.close(theirs)
    with group_of(shell):
        try:
            terminal = Terminal(ours)
            terminal.type("", PROMPT)
            yield terminal
        finally:
            os.close(ours)  # Hangs up on any job that is left.
