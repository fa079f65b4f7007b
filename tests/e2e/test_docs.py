"""Runs the commands that the docs and the help show, and follows the links in the docs."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Iterator

import pytest

from e2e.harness import ROOT, Sonde, jpeg_decoder, program, tool
from support import privilege
from support.process import group_of

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
QUICK = ("README.md", "bottleneck.md", "ci.md")
COMMANDS = "record report tree flow why check diff graph view export info doctor".split()
RUN = re.compile(r"(sudo )?(sonde|cc|gcc|cat) ")
# These build or install. scripts/test and test_install.py run them.
ELSEWHERE = re.compile(r"(sudo )?(scripts/|tests/|build/|cmake |apt |tar |PYTHONPATH=)")
STAND_INS = {
    "sudo": 'exec env SUDO_UID="$(id -u)" SUDO_GID="$(id -g)" "$@"',
    "ssh": "exec sh",
    "pidof": 'echo "$PID"',
    "xdg-open": 'test -s "$1"',
}
# What only the reader's own program has.
REWRITTEN = {
    r"-p (PID|1234)": "-p $PID",
    r"--duration \w+": "--duration 100ms",
    r"(-p \$PID)(?!.*--duration)": r"\1 --duration 100ms",
    "/usr/bin/player": "./app",
    r"--thread (worker|audio)": "--thread app",
    r"--from 1\.\ds --to 1\.\d+s": "--from 0s --to 1s",
}


def commands_in(page: Path) -> list[str]:
    text = page.read_text()
    found = []
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", text, re.M | re.S):
        for line in re.findall(r"^.*<<'END'\n(?:.*\n)*?END$|^(?:.*\\\n)*.+", block, re.M):
            command = line.removeprefix("$ ")
            if RUN.match(command) and "[OPTIONS]" not in command:
                # A block that is not marked as shell may explain a line in a second column.
                found.append(command if language else command.split("   ")[0])
            elif language == "sh" or command != line:
                assert ELSEWHERE.match(command), f"nothing runs `{command}`"
    if page.name == "other-tools.md":
        found += re.findall(r"\| `((?:sudo )?sonde [^`]*)`", text)
    return found


@pytest.fixture
def reader(sonde: Sonde) -> Iterator[Sonde]:
    """A folder with the programs and traces that examples take for granted."""
    folder, app = sonde.folder, program("documented.c")
    for name in ("bin", "build"):
        (folder / name).mkdir()
    for name, script in STAND_INS.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    for name in ("app", "program", "controller", "control_loop", "build/stripped-app"):
        shutil.copy(app, folder / name)
    sonde.prepare("strip", "-o", "stripped-app", app)
    for source, name in zip(jpeg_decoder(), ("decode", "image.jpg")):
        shutil.copy(source, folder / name)
    (folder / "bench").symlink_to(ROOT / "bench")
    (folder / "budgets.txt").write_text("calls(parse) == 12\n")
    sonde.record("./app")
    for name in ("app", "run", "before", "after", "test1", "test2"):
        shutil.copy(sonde.trace, folder / f"{name}.sonde")
    with group_of(subprocess.Popen([app, "serve"], start_new_session=True)) as server:
        path = f"{folder}/bin:{sonde.binary.parent}:{os.environ['PATH']}"
        private = {"TMPDIR": str(folder), "XDG_CACHE_HOME": str(folder), "BROWSER": ""}
        sonde.env = {**os.environ, **private, "PATH": path, "PID": str(server.pid)}
        yield sonde


def run_all(reader: Sonde, commands: list[str]) -> None:
    lacking = []
    for command in commands:
        if re.search("^sudo |-p |--event", command) and not privilege.can_trace_kernel():
            lacking.append(command)
            continue
        for other in re.findall(r"&& (go|callgrind_annotate) ", command):
            tool(other)
        for pattern, replacement in REWRITTEN.items():
            command = re.sub(pattern, replacement, command)
        outcome = reader.untraced("bash", "-c", command)
        told = f"{command}\n{outcome.output}{outcome.messages}"
        if "sonde check --budget " in command:  # Whether a time holds is up to the machine.
            assert re.search(r"\d budgets?: \d held", outcome.output), told
            assert re.search(r"^(ok|BROKEN) |stall", outcome.output, re.M), told
        else:
            assert outcome.status == 0, told
        assert "matches no" not in outcome.messages, told
    if lacking:
        pytest.skip(f"ran all but those that need root: {lacking}")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[] if page.name in QUICK else [pytest.mark.slow])
        for page in PAGES
        if commands_in(page)
    ],
)
def test_commands_of_page(reader: Sonde, page: Path) -> None:
    run_all(reader, commands_in(page))


@pytest.mark.slow
@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_examples_of_help(reader: Sonde, command: str) -> None:
    examples = reader.text(*command.split(), "--help").split("\n\n")[1].splitlines()[1:]
    run_all(reader, [line.strip() for line in examples])


def test_every_help_opens_with_examples(sonde: Sonde) -> None:
    assert re.findall(r"^  (\w+)  +[A-Z]", sonde.text("--help"), re.M) == COMMANDS
    for command in COMMANDS:
        assert re.match(rf".+\n\nExamples:\n  sonde {command}\b", sonde.text(command, "--help"))


def test_links_lead_somewhere() -> None:
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in anchors, f"{page.name} links to {path}#{anchor}"
