"""Builds the known-answer cases, traces them and checks what sonde reports."""

import argparse
import contextlib
import os
import resource
import shlex
import shutil
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import corpus.case
from corpus.builds import BUILDS, GROUPS
from corpus.case import Case, load_cases
from corpus.check import Checker, Failure, Skip
from corpus.expectations import LAYERS
from corpus.places import NATIVE_PORT, Here, OnBoard, Place
from support import board, cache

LABELS = {"passed": "ok  ", "failure": "FAIL", "skipped": "skip"}


class Result(NamedTuple):
    name: str
    verdict: str  # A key of LABELS.
    reason: str
    seconds: float


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tests/corpus/run",
        description=__doc__,
        epilog=corpus.case.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    builds = [*GROUPS, *BUILDS]
    here = Path(__file__).resolve().parent
    add = parser.add_argument
    add("--bin", metavar="PATH", default=here.parents[1] / "build/bin/sonde", help="sonde")
    add("--untraced", action="store_true", help="only build the cases and run them")
    add("--board", metavar="NAME", choices=board.NAMES, help=", ".join(board.NAMES))
    add("--i386", action="store_true", help="32-bit programs on this x86-64 machine")
    add("--unprivileged", action="store_true", help="as an ordinary user, without tracepoints")
    add("--cases", metavar="DIR", type=Path, default=here / "cases")
    add("--build", metavar="NAME", action="append", choices=builds, help=", ".join(builds))
    add("--except", metavar="NAME", dest="left_out", choices=BUILDS, help="a build to leave out")
    add("--layers", default=",".join(LAYERS), help="layers to check (default: %(default)s)")
    add("--record-options", metavar="TEXT", default="", help="passed on to `sonde record`")
    add("--repeat", metavar="N", type=int, default=1, help="each must pass N times running")
    add("--timeout", metavar="SECONDS", type=float, help="for each command (60; on a board 300)")
    add("--junit", metavar="FILE", help="also write the results as JUnit XML")
    add("-j", "--jobs", metavar="N", type=int, default=len(os.sched_getaffinity(0)))
    add("-v", "--verbose", action="store_true", help="also list what passes, with its time")
    add("names", metavar="CASE", nargs="*", help="cases to run (default: all)")
    return parser


def run_job(checker: Checker, case: Case, build: str, repeat: int) -> Result:
    verdict, reason, start = "passed", "", time.monotonic()
    try:
        for _ in range(repeat):
            checker.check(case, build)
    except Failure as failure:
        verdict, reason = "failure", str(failure)
    except Skip as skip:
        verdict, reason = "skipped", str(skip)
    return Result(f"{case.path.stem} [{build}]", verdict, reason, time.monotonic() - start)


def write_junit(results: list[Result], path: str) -> None:
    suite = ElementTree.Element("testsuite", name="corpus")
    for result in results:
        element = ElementTree.SubElement(suite, "testcase", name=result.name)
        if result.verdict != "passed":
            ElementTree.SubElement(element, result.verdict, message=result.reason)
    ElementTree.ElementTree(suite).write(path)


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    sonde = None if options.untraced else shutil.which(options.bin)
    if not sonde and not options.untraced:
        parser.error(f"cannot execute {options.bin}; run scripts/build")
    layers = set(options.layers.split(","))
    if not layers <= set(LAYERS):
        parser.error(f"--layers takes some of {','.join(LAYERS)}")
    try:
        cases = load_cases(options.cases, options.names)
    except ValueError as error:
        parser.error(str(error))
    wanted = options.build or ["sample" if options.board else "default"]
    port = board.port_of(options.board or ("i386" if options.i386 else NATIVE_PORT))
    jobs = [(case, build) for case in cases for build in case.select_builds(wanted, port)]
    jobs = [(case, build) for case, build in jobs if build != options.left_out]
    if not jobs:
        parser.error("no case matches")
    if options.board and (lack := board.lack(options.board)):
        parser.error(f"--board {options.board} needs {lack}")

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Runs cleanups.
    results = []
    with contextlib.ExitStack() as stack:
        stack.enter_context(cache.fresh_user_cache())
        binary = Path(sonde or options.bin).absolute()
        place: Place = Here(binary, port, options.unprivileged)
        if options.board:
            booted = stack.enter_context(board.booted(options.board))
            place = OnBoard(binary, booted, options.unprivileged)
        checker = Checker(
            binary if sonde else None,
            place,
            options.unprivileged,
            shlex.split(options.record_options),
            layers,
            options.timeout or (300 if options.board else 60),
        )
        pool = ThreadPoolExecutor(options.jobs)
        stack.callback(pool.shutdown, cancel_futures=True)
        for result in pool.map(lambda job: run_job(checker, job[0], job[1], options.repeat), jobs):
            results.append(result)
            if options.verbose or result.verdict != "passed":
                detail = result.reason or f"{result.seconds:.1f} s"
                print(f"{LABELS[result.verdict]} {result.name} {detail}", flush=True)

    if options.junit:
        write_junit(results, options.junit)
    total = Counter(result.verdict for result in results)
    print(f"{total['passed']} passed, {total['failure']} failed, {total['skipped']} skipped")
    return 1 if total["failure"] else 0


if __name__ == "__main__":
    sys.exit(main())
