"""Runs one build of one case, untraced and traced, and judges the result."""

import itertools
import json
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from corpus import toolchain
from corpus.builds import BUILDS, is_static
from corpus.case import Case
from corpus.expectations import Expectation, Function, Node, plain_name
from corpus.places import Place
from support.cache import BuildError
from support.process import Argument, Outcome, execute

CANNOT_RUN_HERE = 77
NEED_NO_TRACEPOINT = ("page_fault", "sched:blocked", "sched:preempted")


class Failure(Exception):
    """Why one build of one case failed, as `kind: detail`."""

    def __init__(self, kind: str, detail: str):
        super().__init__(f"{kind}: {detail}")


class Skip(Exception):
    """What this machine lacks."""


def describe(status: int) -> str:
    return f"exit {status}" if status >= 0 else f"signal {-status} ({signal.strsignal(-status)})"


def last_message(outcome: Outcome) -> str:
    lines = outcome.messages.strip().splitlines()
    return f" ({lines[-1].strip()[:200]})" if lines else ""


def compare_behaviour(native: Outcome, traced: Outcome) -> None:
    if traced.status != native.shell_status:
        kind = "crash" if traced.shell_status > 128 else "changed status"
        detail = f"{describe(traced.status)} instead of {describe(native.status)}"
        raise Failure(kind, detail + last_message(traced))
    lines = itertools.zip_longest(traced.stdout.split(b"\n"), native.stdout.split(b"\n"))
    for found, wanted in lines:
        if found != wanted:
            raise Failure("changed output", f"{found!r:.80} instead of {wanted!r:.80}")


def compare_counts(expectations: list[Expectation], tree: list[Node]) -> None:
    wrong = []
    for expectation in expectations:
        found = expectation.measure(tree)
        if not expectation.accepts(found):
            wrong.append(f"`{expectation.text}` found {found}")
    if wrong:
        raise Failure("wrong counts", "; ".join(wrong))


def parse_tree(outcome: Outcome) -> list[Node]:
    if outcome.status != 0:
        detail = f"`tree` ended with {describe(outcome.status)}"
        raise Failure("no trace", detail + last_message(outcome))
    tree: list[Node] = []
    index_of: dict[int | None, int | None] = {None: None}
    try:
        document = json.loads(outcome.stdout)
        if document["lost_events"] != 0:
            raise Failure("lost events", str(document["lost_events"]))
        for entry in document["nodes"]:
            function = Function(entry["layer"], plain_name(entry["name"]))
            tree.append(Node(index_of[entry["parent"]], function, int(entry["calls"])))
            index_of[entry["id"]] = len(tree) - 1
    except (ValueError, KeyError, TypeError) as error:
        raise Failure("no trace", f"malformed tree: {error!r}") from None
    return tree


@dataclass
class Checker:
    sonde: Path | None  # Without it, cases are only built and run.
    place: Place
    unprivileged: bool
    record_options: list[str]
    layers: set[str]
    timeout: float

    def check(self, case: Case, build: str) -> None:
        """Raises Failure or Skip unless the case passes."""
        compiler = toolchain.compiler(case, build, self.place.port)[0]
        if not shutil.which(compiler):
            raise Skip(f"{compiler} is not installed")
        try:
            program = toolchain.compile_case(case, build, self.place.port)
        except BuildError as error:
            raise Failure("build", " ".join(str(error).split())[:400]) from None
        with tempfile.TemporaryDirectory(prefix="sonde-corpus-") as name:
            folder = Path(name)
            with self.place.prepared(program, folder) as run:
                native = self.run_untraced(case, run.untraced, folder)
                if not self.sonde:
                    return
                record = [*run.record, *self.record_options, "-o", "trace", "--", run.program]
                compare_behaviour(native, self.run(record, folder, "record"))
            command: list[Argument] = [self.sonde, "tree", "trace", "--format", "json"]
            if BUILDS[build].is_stripped:
                command += ["--symbols", program.with_name(toolchain.NAMED_COPY)]
            tree = parse_tree(self.run(command, folder, "tree"))
        self.judge(case, build, tree)

    def run_untraced(self, case: Case, command: list[Argument], folder: Path) -> Outcome:
        native = self.run(command, folder, "the untraced program")
        if native.status == CANNOT_RUN_HERE:
            raise Skip(native.messages.strip())
        # A board's shell has turned a signal into a status.
        if native.status not in (case.status, Outcome(case.status, b"", b"").shell_status):
            detail = f"{describe(native.status)} instead of {describe(case.status)}"
            raise Failure("native run", detail + last_message(native))
        return native

    def can_see(self, function: Function) -> bool:
        if function.layer != "kernel" or self.place.has_tracepoints:
            return True
        return self.place.has_perf and function.name in NEED_NO_TRACEPOINT

    def judge(self, case: Case, build: str, tree: list[Node]) -> None:
        layers = self.layers - ({"library"} if is_static(build) else set())
        wanted = [each for each in case.expectations if each.layers() <= layers]
        if self.unprivileged:
            wanted = [
                each
                for each in wanted
                if each.function.layer != "kernel" or each.function.name in NEED_NO_TRACEPOINT
            ]
        possible = [each for each in wanted if self.can_see(each.function)]
        compare_counts(possible, tree)
        if possible != wanted:
            raise Skip("its kernel events need more privilege; the rest holds")

    def run(self, command: list[Argument], folder: Path, name: str) -> Outcome:
        try:
            return execute(command, folder, self.timeout)
        except subprocess.TimeoutExpired:
            raise Failure("timeout", f"{name} still running after {self.timeout:g} s") from None
