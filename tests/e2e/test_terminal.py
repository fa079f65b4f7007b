"""Interactive use, as typed at a shell on a pseudo-terminal."""

import os
import re
import select
import subprocess
import time
from typing import Iterator

import pytest

from e2e.harness import Sonde, program
from support.process import group_of

PROMPT = "shell> "
CTRL_C, CTRL_D, CTRL_Z = "\x03", "\x04", "\x1a"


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


@pytest.fixture
def terminal(sonde: Sonde) -> Iterator[Terminal]:
    ours, theirs = os.openpty()
    path = f"{sonde.binary.parent}:{program('dialogue.c').parent}:{os.environ['PATH']}"
    shell = subprocess.Popen(
        ["setsid", "--ctty", "env", "--default-signal", "bash", "--norc", "--noediting", "-i"],
        cwd=sonde.folder,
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


def test_dialogue(terminal: Terminal, sonde: Sonde) -> None:
    terminal.type("sonde record dialogue\n", "in the foreground")
    terminal.type("one\n", "heard one")
    terminal.type("two\n", "heard two")
    assert terminal.status(CTRL_D) == 0
    assert sonde.calls("user")["answer"] == 2


def test_ctrl_c_ends_the_program_and_keeps_the_trace(terminal: Terminal, sonde: Sonde) -> None:
    terminal.type("sonde record dialogue\n", "in the foreground")
    terminal.type("one\n", "heard one")
    assert terminal.status(CTRL_C) == 130
    assert sonde.json("info")["complete"] and sonde.calls("user")["answer"] == 1


def test_ctrl_c_reaches_a_handler_once(terminal: Terminal, sonde: Sonde) -> None:
    terminal.type("sonde record dialogue catch\n", "in the foreground")
    terminal.type(CTRL_C, "interrupted")
    terminal.type("one\n", "heard one")
    assert terminal.status(CTRL_D) == 0
    assert [sonde.calls("user")[name] for name in ("on_interrupt", "answer")] == [1, 1]


def test_job_control(terminal: Terminal, sonde: Sonde) -> None:
    terminal.type("sonde record dialogue\n", "in the foreground")
    terminal.type("one\n", "heard one")
    terminal.type(CTRL_Z, f"(?s)Stopped.*{PROMPT}")
    terminal.type("fg\n", "record dialogue")
    terminal.type("two\n", "heard two")
    assert terminal.status(CTRL_D) == 0
    assert sonde.calls("user")["answer"] == 2
    sonde.assert_whole()


def test_colour_on_a_terminal(terminal: Terminal, sonde: Sonde) -> None:
    sonde.record(program("known.c"))
    assert "\x1b[" in terminal.type("sonde report\n", PROMPT)


def test_board_gets_keys_after_its_password(terminal: Terminal, sonde: Sonde) -> None:
    rsh = sonde.folder / "rsh"
    rsh.write_text('printf Password: >/dev/tty; read -r word </dev/tty; shift; exec "$@"')
    command = f"XDG_CACHE_HOME=$PWD sonde record --target board --rsh 'sh {rsh}' --target-dir ."
    terminal.type(f"{command} sed -u 's/^/heard /'\n", "Password:")
    terminal.type("secret\none\n", "heard one")
    terminal.type(CTRL_Z, f"(?s)Stopped.*{PROMPT}")
    terminal.type("fg\n", "sed")
    terminal.type("two\n", "heard two")
    assert terminal.status(CTRL_C) == 130
    assert sonde.json("info")["complete"]
