"""The time and memory of each command that reads a trace or a program."""

import shutil
import statistics
import sys
from dataclasses import replace
from fractions import Fraction
from typing import Iterator, NamedTuple

from bench.measure import BenchError, Command, Cost, output_of, run
from bench.session import Part, Session, record
from bench.table import Row, counted, megabytes
from bench.tracers import Contents
from support.browser import launch


class Reader(NamedTuple):
    """In `words`, {function} has {calls} calls, and {trace} is the trace once more."""

    name: str
    words: str
    most: Fraction | float = 0  # Of the peer's time.
    uftrace: str = ""  # Without it, the peer is `sonde report`.


SUMS = [
    Reader("report", "report", Fraction(1, 30), "report"),
    Reader("tree", "tree", Fraction(1, 30), "graph"),
    Reader("folded", "export --format folded", Fraction(1, 30), "dump --flame-graph"),
]
EVERY_CALL = [
    Reader("chrome", "export --format chrome", Fraction(1, 5), "dump --chrome"),
    Reader("perfetto", "export --format perfetto", Fraction(1, 5), "dump --chrome"),
]
OTHERS = [
    Reader("pprof", "export --format pprof"),
    Reader("callgrind", "export --format callgrind"),
    Reader("flow", "flow --function {function} --call {calls}", 1),
    Reader("why", "why", 2),
    Reader("why", "why --function {function}", 2),
    Reader("check", "check --budget max({function})<100s", 2),
    Reader("diff", "diff {trace}", 4),
    Reader("info", "info"),
    Reader("graph", "graph --coverage"),
    Reader("view", "view -o {page}", 3),
]
# The first has more paths than can be counted. The second has only possible ones.
GRAPH_QUERIES = {
    "paths to `malloc`": ["--function", "c_parse_file", "--paths-to", "malloc"],
    "paths through pointers": ["--function", "xmalloc", "--paths-to", "c_parse_file"],
    "recursion": ["--recursion"],
}
SMALL_SOURCE = "#include <map>\nint count(std::map<int, int>& seen, int n) { return ++seen[n]; }\n"


def timed(name: str, measure: str, input: str, cost: Cost) -> Row:
    return Row(name, measure, input, cost.wall_ns, remark=megabytes(cost.peak_bytes))


def page_rows(session: Session, input: str) -> Iterator[Row]:
    page = session.scratch / "page.html"
    yield Row("view", "size of the page", input, page.stat().st_size, megabytes).at_most(20e6)
    measure, chromium = "opening its slowest view", shutil.which("chromium")
    if not chromium:
        yield Row("view", measure, input, None, remark="needs Chromium").at_most(2e9)
        return
    seconds = []
    with launch(chromium) as browser:
        for view in "tables", "flame", "timeline":
            times = [browser.open(page, f"#view={view}") for _ in range(session.repeats)]
            if browser.complaints() or not browser.texts(f"#{view}"):
                raise BenchError(f"the page failed: {browser.complaints()}")
            seconds.append(statistics.median(times))
    yield Row("view", measure, input, max(seconds) * 1e9).at_most(2e9)


def blanks(session: Session, contents: Contents, function: str) -> dict[str, object]:
    calls = sum(n for name, n in contents.calls_by_name.items() if name.split("(")[0] == function)
    page = session.scratch / "page.html"
    return {"function": function, "calls": calls, "trace": session.sonde.trace, "page": page}


def time_uftrace(
    session: Session, readers: list[Reader], program: Command, calls: int
) -> dict[str, float | None]:
    """The time of each of its commands, for as many calls as sonde has; None if it failed."""
    uftrace = session.uftrace
    times: dict[str, float | None] = {reader.uftrace: None for reader in readers if reader.uftrace}
    if not uftrace or not times:
        return {}
    record(uftrace, program, output_of(program))
    more_calls = calls / uftrace.contents().calls
    for words in times:
        try:
            times[words] = session.time(uftrace.read(*words.split())).wall_ns * more_calls
        except BenchError as error:  # Version 0.13 crashes on Lua's trace.
            print(error, file=sys.stderr)
    uftrace.discard()
    return times


def read(
    session: Session, readers: list[Reader], title: str, program: Command, function: str = "main"
) -> Iterator[Row]:
    """Records the program, and times those of the readers that are wanted."""
    readers = [reader for reader in readers if session.wants(reader.name)]
    if not readers:
        return
    sonde = session.sonde
    record(sonde, program, output_of(program))
    contents = sonde.contents()
    input = f"{title}, {counted(contents.calls, 'calls')}"

    peer_ns = time_uftrace(session, readers, program, contents.calls)
    report = session.time(sonde.read("report"))
    filled = blanks(session, contents, function)
    for reader in readers:
        cost = session.time(sonde.read(*(w.format(**filled) for w in reader.words.split())))
        shown = reader.words.format(function="F", calls="LAST", trace="SAME", page="PAGE")
        row = timed(reader.name, f"`{shown}`", input, cost)
        if reader.uftrace:
            row = replace(row, peer="uftrace failed") if peer_ns else row
            yield row.beside("uftrace", peer_ns.get(reader.uftrace), reader.most)
        else:
            yield row.beside("`report`", report.wall_ns, reader.most)
        if reader.name == "view":
            yield from page_rows(session, input)
    sonde.discard()


def traces(session: Session) -> Iterator[Row]:
    small = session.workload("templates", 0.05)
    yield from read(session, SUMS + EVERY_CALL + OTHERS, "templates", small, "write_order")
    for workload in session.workloads:
        yield from read(session, SUMS, workload, session.workload(workload))
    yield from read(session, EVERY_CALL, "sqlite", session.workload("sqlite", 0.4))
    large = session.workload("sqlite", 3.4)
    yield from read(session, OTHERS, "sqlite", large, "sqlite3BtreeInsert")

    # Few calls, but on very many paths.
    source, expanded = session.scratch / "small.cpp", session.scratch / "small.ii"
    source.write_text(SMALL_SOURCE)
    run(["g++", "-E", source, "-o", expanded])
    compiler: Command = [session.cc1plus(), "-quiet", "-fpreprocessed", "-O2", expanded, "-o", "-"]
    yield from read(session, SUMS + OTHERS, "`cc1plus`", compiler, "ggc_internal_alloc")


def programs(session: Session) -> Iterator[Row]:
    small, large = session.workload("templates")[0], session.cc1plus()
    measure = "the whole graph, as JSON"
    for input, program in ("templates, the program", small), ("`cc1plus`, the program", large):
        cost = session.time([session.sonde.binary, "graph", program, "--format", "json"])
        peer = session.time(["objdump", "-d", program]).wall_ns if session.uftrace else None
        most = Fraction(1, 10) if program == large else Fraction(0)
        yield timed("graph", measure, input, cost).beside("`objdump -d`", peer, most)
    yield Row("graph", "its peak memory", input, cost.peak_bytes, megabytes).at_most(300e6)
    for measure, query in GRAPH_QUERIES.items():
        cost = session.time([session.sonde.binary, "graph", large, *query])
        yield timed("graph", measure, input, cost)


PART = Part(
    "Reading",
    {tuple(reader.name for reader in SUMS + EVERY_CALL + OTHERS): traces, ("graph",): programs},
)
