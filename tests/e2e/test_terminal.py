"""Interactive use, as typed at a shell on a pseudo-terminal."""

import os
import re
import sys
from pathlib import Path
from typing import Iterator

import pytest

from e2e.harness import Sonde, program
from support.terminal import PROMPT, Terminal, shell_on_terminal

CTRL_C, CTRL_D, CTRL_Z = "\x03", "\x04", "\x1a"
PAINT = "\x1b7"  # Starts each line of progress.
TEXTS = [
    "report",
    "report -f inner",
    "tree",
    "flow --lines 60",
    "why -f inner --over 1ns",
    "check --budget 'max(inner) < 1ns'",
    "diff trace.sonde trace.sonde",
    "graph",
    "info",
    "record --help",
    "--help",
]


@pytest.fixture
def terminal(sonde: Sonde) -> Iterator[Terminal]:
    programs = [sonde.binary.parent, program("dialogue.c").parent]
    with shell_on_terminal(["bash", "--norc", "--noediting", "-i"], sonde.folder, programs) as it:
        yield it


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


@pytest.mark.parametrize("columns", [80, 60])
def test_narrow_plain_terminal(terminal: Terminal, sonde: Sonde, columns: int) -> None:
    sonde.record(program("known.c"))
    terminal.type(f"stty cols {columns}; export NO_COLOR=1 LC_ALL=C\n", PROMPT)
    for command in [*TEXTS, "doctor", "dialogue </dev/null"]:
        text = terminal.type(f"sonde {command} 2>&1\n", PROMPT).split("To allow more")[0]
        text = re.sub("\x1b7.*?\x1b8|\x1b\\[K", "", text)
        assert text.isascii() and "\x1b" not in text, text
        lines = text.splitlines()[1:]
        assert len(lines) > 3, text
        # A command stays whole, so that it can be copied.
        prose = [
            line for line in lines if " " in line.strip() and not re.match("Next|  sonde", line)
        ]
        assert max(map(len, prose)) <= columns, text


def test_data_stays_utf8_in_any_locale(sonde: Sonde) -> None:
    sonde.prepare("objcopy", "--redefine-sym", "leaf=caf\u00e9", program("busy.c"), "busy")
    sonde.record("./busy", "3")
    sonde.env = {"LC_ALL": "de_DE.ISO-8859-1"}
    assert r"caf\u00e9" in sonde.text("report")
    for command in ("tree json", "report csv", "graph dot", "export folded"):
        assert "caf\u00e9" in sonde.text(*command.replace(" ", " --format ").split())


@pytest.mark.parametrize("sigpipe, status", [("default", 141), ("ignore", 0)])
def test_reader_that_leaves_early(sonde: Sonde, sigpipe: str, status: int) -> None:
    sonde.record(program("known.c"))
    os.mkfifo(sonde.folder / "pipe")
    for command in [*TEXTS, "doctor", "export --format chrome", "view -o -"]:
        unread = "exec 3<>pipe >pipe 3<&-"
        script = f'{unread}; exec env --{sigpipe}-signal=PIPE "$0" {command}'
        outcome = sonde.untraced("bash", "-c", script, sonde.binary)
        verdict = 1 if command.startswith("check") and status == 0 else status
        assert outcome.shell_status == verdict and "pipe" not in outcome.messages, command


def test_progress_only_on_a_terminal(terminal: Terminal, sonde: Sonde) -> None:
    sonde.record(program("known.c"))
    os.mkfifo(sonde.folder / "slow")
    for command, activity in [("report", "reading the trace"), ("view -o page", "making the page")]:
        terminal.type(f"sonde {command} slow\n", f"sonde: {activity}: \\d s")
        (sonde.folder / "slow").write_bytes(sonde.trace.read_bytes())
        assert terminal.type("", PROMPT).split("\x1b8")[-1].startswith("\x1b[K")
    for ending in ("| cat", "2>errors; cat errors"):
        text = terminal.type(f"(sleep 0.8; cat trace.sonde) | sonde tree - {ending}\n", PROMPT)
        assert "inner" in text and PAINT not in text


def test_progress_of_a_slow_link(terminal: Terminal, sonde: Sonde) -> None:
    (sonde.folder / "head").write_text('[ $2 = 1 ] || sleep 1; exec /usr/bin/head "$@"')
    (sonde.folder / "head").chmod(0o755)
    rsh = f"PATH=$PWD:$PATH {sys.executable} {Path(__file__).with_name('link.py')} 700000"
    command = f"XDG_CACHE_HOME=$PWD sonde record --target board --rsh '{rsh}' --target-dir ."
    terminal.type(f"{command} cat -n\n", r"sending the recorder to board: \d+%")
    terminal.type("", r"fetching lib\S+: \d+%")
    assert PAINT not in terminal.type("one\n", "1\tone").split("\x1b[K")[-1]
    assert terminal.status(CTRL_D) == 0


def test_mistyped_command(sonde: Sonde) -> None:
    outcome = sonde.run("reprot")
    assert outcome.status == 127 and "Did you mean `sonde report`?" in outcome.messages


def test_missing_program(sonde: Sonde) -> None:
    for arguments in (["record"], ["record", "-o", "app"]):
        outcome = sonde.run(*arguments)
        assert outcome.status == 125 and "name a program" in outcome.messages
