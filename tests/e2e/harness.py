"""Builds test programs, runs sonde on them and reads its answers."""

import json
import re
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import Any, Callable, ContextManager, Mapping, Sequence

import pytest

from support import cache, privilege
from support.process import Argument, Outcome, execute, group_of

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(__file__).resolve().parent / "programs"
LAYERS = ("user", "library", "syscall", "kernel")
TIMEOUT = 120
LOCAL_RSH = """sh -c 'shift; exec "$@"' -"""  # Makes this machine the board.

needs_kernel = pytest.mark.skipif(
    not privilege.can_trace_kernel(), reason="the syscall and kernel layers need root"
)
needs_mount = pytest.mark.skipif(not privilege.can_mount(), reason="a private mount needs root")


def tool(name: str) -> str:
    """The distribution's build of a program if there is one, and not a wrapper earlier in PATH."""
    return shutil.which(name, path="/usr/bin") or shutil.which(name) or pytest.skip(f"needs {name}")


def program(source: Argument, *flags: Argument, compiler: str = "gcc") -> Path:
    """Compiles a file of programs/, or the one at an absolute path."""
    path = PROGRAMS / source
    options = ["-O", "-g"] if compiler == "rustc" else ["-O2", "-g"]
    command: list[Argument] = [tool(compiler), *options, path, *flags, "-o", path.stem]
    sources = [path, PROGRAMS / "program.h", *(each for each in flags if isinstance(each, Path))]
    return cache.build(path.stem, [command], sources) / path.stem


def jpeg_decoder() -> list[Argument]:
    """The command of the demo."""
    make_image = program(ROOT / "examples/jpeg/make_image.c", "-l:libjpeg.a")
    image = cache.build("image", [["env", make_image, "image.jpg"]], []) / "image.jpg"
    return [program(ROOT / "examples/jpeg/decode.c", "-l:libjpeg.a"), image, "image.ppm"]


def wait_until(condition: Callable[[], object], what: str, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)


def assert_no_crash(outcome: Outcome) -> None:
    """A sanitizer ends a program with status 1, like a clean failure."""
    assert not re.search(r"Sanitizer|runtime error:", outcome.messages), outcome.messages
    assert outcome.status >= 0, outcome.messages


class Tree:
    def __init__(self, document: Any):
        self.nodes: list[Any] = document["nodes"]
        self.paths: dict[int | None, tuple[str, ...]] = {None: ()}
        for node in self.nodes:
            self.paths[node["id"]] = (*self.paths[node["parent"]], node["name"])

    def calls(self, *path: str) -> int:
        """The calls whose path ends in these names."""
        return sum(n["calls"] for n in self.nodes if self.paths[n["id"]][-len(path) :] == path)

    def below(self, name: str) -> list[Any]:
        return [node for node in self.nodes if name in self.paths[node["id"]][:-1]]


class Sonde:
    """The command, run in a folder of its own."""

    def __init__(self, binary: Path, folder: Path):
        self.binary = binary
        self.folder = folder
        self.trace = folder / "trace.sonde"
        self.wrapper: list[Argument] = []  # Runs every command, traced or not.
        self.env: Mapping[str, str] | None = None

    def untraced(self, *command: Argument, stdin: bytes = b"") -> Outcome:
        return execute([*self.wrapper, *command], self.folder, TIMEOUT, stdin, self.env)

    def prepare(self, *command: Argument) -> str:
        """Runs another tool, which must succeed."""
        outcome = self.untraced(*command)
        assert outcome.status == 0, outcome.messages
        return outcome.output

    def run(self, *arguments: Argument, stdin: bytes = b"") -> Outcome:
        outcome = self.untraced(self.binary, *arguments, stdin=stdin)
        assert_no_crash(outcome)
        return outcome

    def succeed(self, *arguments: Argument) -> Outcome:
        outcome = self.run(*arguments)
        assert outcome.status == 0, outcome.messages
        return outcome

    def record(self, *arguments: Argument) -> Outcome:
        return self.succeed("record", *arguments)

    def record_calmly(self, *arguments: Argument) -> str:
        """Records at a real-time priority, if allowed, to keep other work out of the times."""
        urgent = ["chrt", "--fifo", "1"] if privilege.can_run_in_real_time() else []
        outcome = self.untraced(*urgent, self.binary, "record", *arguments)
        assert outcome.status == 0, outcome.messages
        return outcome.messages

    def record_unchanged(
        self, *command: Argument, options: Sequence[Argument] = (), stdin: bytes = b""
    ) -> Outcome:
        """Records a command, which must do just what it does untraced."""
        native = self.untraced(*command, stdin=stdin)
        traced = self.run("record", *options, "--", *command, stdin=stdin)
        assert traced.status == native.shell_status, traced.messages
        assert traced.stdout == native.stdout
        assert native.stderr in traced.stderr
        return traced

    def start(self, *arguments: Argument) -> ContextManager["subprocess.Popen[bytes]"]:
        """Runs in the background, with its output in the files `stdout` and `stderr`."""
        with open(self.folder / "stdout", "w") as out, open(self.folder / "stderr", "w") as err:
            process = subprocess.Popen(
                [*self.wrapper, self.binary, *arguments],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        return group_of(process)

    def await_text(self, file: str, pattern: str) -> re.Match[str]:
        def search() -> re.Match[str] | None:
            return re.search(pattern, (self.folder / file).read_text())

        wait_until(search, f"{file} holds {pattern!r}")
        return search() or pytest.fail(f"{file} was rewritten")

    def text(self, *arguments: Argument) -> str:
        return self.succeed(*arguments).output

    def json(self, *arguments: Argument) -> Any:
        return json.loads(self.succeed(*arguments, "--format", "json").stdout.decode("utf-8"))

    def rows(self, *arguments: Argument) -> list[Any]:
        return list(self.json("report", *arguments)["rows"])

    def row(self, name: str, *arguments: Argument) -> Any:
        rows = [row for row in self.rows(*arguments) if row["name"] == name]
        assert len(rows) == 1, f"{len(rows)} rows are named {name}"
        return rows[0]

    def calls(self, layer: str, *arguments: Argument) -> Counter[str]:
        counts: Counter[str] = Counter()
        for row in self.rows(*arguments):
            if row["layer"] == layer:
                counts[row["name"]] += row["calls"]
        return counts

    def tree(self, *arguments: Argument) -> Tree:
        return Tree(self.json("tree", *arguments))

    def assert_whole(self, coverage: float = 1) -> None:
        """Nothing was lost, and this share of the functions was traced."""
        info = self.json("info")
        functions = info["functions"]
        assert info["complete"] and info["lost_events"] == 0
        assert functions["traced"] >= coverage * functions["found"] > 0, functions["skipped"][:20]
        assert len(functions["skipped"]) == functions["found"] - functions["traced"]
        assert all(skipped["reason"] for skipped in functions["skipped"])
