"""What `sonde graph` answers, with and without traces."""

import csv
import io
import os
import shutil
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

from e2e.harness import PROGRAMS, Sonde, needs_kernel, program, tool


@pytest.fixture
def sample() -> Path:
    return program("graph.c")


def edge(graph: Any, caller: str, callee: str, inlined: bool = False) -> Any:
    found = [
        each
        for each in graph["edges"]
        if (each["caller"], each["callee"], each.get("inlined", False)) == (caller, callee, inlined)
    ]
    assert len(found) == 1, found
    return found[0]


def possible_targets(graph: Any, caller: str) -> set[str]:
    sets = {call["target_set"] for call in graph["indirect_calls"] if call["caller"] == caller}
    return {
        n for each in graph["target_sets"] if each["id"] in sets for n in each["possible_targets"]
    }


def test_static_edges(sonde: Sonde, sample: Path) -> None:
    graph = sonde.json("graph", sample)
    jump = edge(graph, "jumper", "leaf")
    assert (jump["kind"], jump["static"], jump["calls"]) == ("tail", True, None)
    line = (PROGRAMS / "graph.c").read_text().splitlines()[jump["line"] - 1]
    assert jump["file"].endswith("graph.c") and "int jumper" in line
    assert len(edge(graph, "pure", "leaf")["sites"]) == 2
    assert edge(graph, "step", "leaf") and edge(graph, "step", "folded", inlined=True)
    assert edge(graph, "folded", "leaf", inlined=True)
    assert edge(graph, "speak", "write")["layer"] == "library"
    assert edge(graph, "write", "write")["layer"] == "syscall"
    assert edge(graph, "ask", "getppid")["layer"] == "syscall"
    assert not [each for each in graph["edges"] if each["caller"] == "dispatch"]
    assert {"first", "second"} <= possible_targets(graph, "dispatch")
    assert "leaf" not in possible_targets(graph, "dispatch")


def test_depth_and_callers(sonde: Sonde, sample: Path) -> None:
    def pairs(*options: str) -> set[tuple[str, str]]:
        edges = sonde.json("graph", sample, *options)["edges"]
        return {(each["caller"], each["callee"]) for each in edges}

    assert pairs("-f", "careful", "--depth", "1") == {("careful", "step")}
    assert pairs("-f", "on_error", "--callers", "--depth", "2") == {
        ("step", "on_error"),
        ("careful", "step"),
        ("careless", "step"),
    }
    assert "Left out" in sonde.text("graph", sample)
    assert "Did you mean `careful`" in sonde.run("graph", sample, "-f", "carful").messages


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-rtti"])
def test_vtable_slots(sonde: Sonde, flags: str) -> None:
    graph = sonde.json("graph", program("graph.cpp", *flags.split(), compiler="g++"))
    targets = possible_targets(graph, "measure(Shape const&)")
    assert {"Square::area() const", "Triangle::area() const"} <= targets
    assert "Square::sides() const" not in targets


def test_overlay(sonde: Sonde, sample: Path) -> None:
    sonde.record(sample)
    graph = sonde.json("graph")
    for caller, callee, expected in (
        ("main", "jumper", ("taken", 3, True)),
        ("jumper", "leaf", ("taken", 3, True)),
        ("step", "on_error", ("never taken", 0, True)),
        ("on_error", "malloc", ("never taken", 0, True)),
        ("dispatch", "first", ("run time only", 1, False)),
        ("qsort", "compare", ("run time only", 1, False)),
    ):
        found = edge(graph, caller, callee)
        assert (found["state"], found["calls"], found["static"]) == expected
    assert edge(graph, "main", "jumper")["total_ns"] is not None
    assert edge(graph, "step", "folded", inlined=True)["state"] == "taken"
    assert {e["state"] for e in graph["edges"] if e["caller"] == "malloc"} == {"unknown"}


@needs_kernel
def test_the_kernel_hangs_under_its_functions(sonde: Sonde, sample: Path) -> None:
    sonde.record(sample)
    graph = sonde.json("graph")
    assert edge(graph, "write", "write")["calls"] == 1
    assert any(each["callee"] == "page_fault" and each["calls"] for each in graph["edges"])


def test_what_was_not_watched_is_unknown(sonde: Sonde, sample: Path) -> None:
    sonde.record("--skip", "on_error", "--skip", "jumper", sample)
    graph = sonde.json("graph")
    assert edge(graph, "step", "on_error")["calls"] is None
    assert edge(graph, "on_error", "malloc")["state"] == "unknown"
    assert edge(graph, "jumper", "leaf")["calls"] == 3
    assert edge(graph, "main", "careless")["state"] == "never taken"

    sonde.record("--layers", "user", sample)
    assert edge(sonde.json("graph"), "speak", "write")["state"] == "unknown"

    os.truncate(sonde.trace, sonde.trace.stat().st_size - 1)
    graph = sonde.json("graph")
    assert not graph["complete"]
    assert "never taken" not in {each["state"] for each in graph["edges"]}


def test_merged_coverage(sonde: Sonde, sample: Path) -> None:
    def never_run(*traces: str) -> set[str]:
        rows = sonde.json("graph", *traces, "--never-run")["never_run"]
        return {row["name"] for row in rows if "file" in row}

    sonde.record("-o", "a", sample)
    sonde.record("-o", "b", sample, "careless")
    assert never_run("a") == {"careless", "on_error", "second"}
    assert never_run("a", "b") == {"second"}
    assert edge(sonde.json("graph", "a", "b"), "main", "jumper")["calls"] == 6
    table = sonde.text("graph", "a", "--coverage", "--format", "csv")
    (row,) = (r for r in csv.DictReader(io.StringIO(table)) if r["file"].endswith("graph.c"))
    assert int(row["functions"]) - int(row["functions_ran"]) == int(row["functions_never"]) == 3
    assert "on_error" in sonde.text("graph", "a", "--never-run")
    assert sonde.run("graph", sample, "--never-run").status == 2


def test_a_trace_of_statistics(sonde: Sonde, sample: Path) -> None:
    sonde.record("--keep-slow", "step=1s", sample)
    graph = sonde.json("graph")
    assert edge(graph, "jumper", "leaf")["calls"] == 3
    assert edge(graph, "step", "on_error")["state"] == "never taken"


def test_stripped_code_without_unwind_tables(sonde: Sonde) -> None:
    named = program("graph.c", "-fno-asynchronous-unwind-tables")
    sonde.prepare("strip", named, "-o", "bare")  # What only frame_dummy jumps to cannot be told.

    def own_calls(binary: Path | str) -> set[tuple[int, int]]:
        graph = sonde.json("graph", binary)
        entries = {
            n["id"]: n["address"] for n in graph["nodes"] if n.get("module") == 0 and "address" in n
        }
        calls = (e for e in graph["edges"] if not e.get("inlined") and e["caller"] != "frame_dummy")
        return {
            (entries[e["from"]], entries[e["to"]])
            for e in calls
            if {e["from"], e["to"]} <= entries.keys()
        }

    assert len(own_calls(named)) > 15 and own_calls(named) <= own_calls("bare")


def test_a_changed_binary_is_refused(sonde: Sonde, sample: Path) -> None:
    shutil.copy(sample, sonde.folder / "copy")
    sonde.record("./copy")
    shutil.copy(program("graph.c", "-fno-plt"), sonde.folder / "copy")
    outcome = sonde.run("graph")
    assert outcome.status == 1 and "has changed since the recording" in outcome.messages
    assert edge(sonde.json("graph", "--symbols", sample), "main", "jumper")["calls"] == 3


def test_paths(sonde: Sonde, sample: Path) -> None:
    def ask(subject: Path, start: str, goal: str, *options: str) -> Any:
        return sonde.json("graph", subject, "-f", start, "--paths-to", goal, *options)

    found = ask(sample, "careful", "malloc")
    assert found["paths"][0]["functions"] == ["careful", "step", "on_error", "malloc"]
    assert found["reaches"] == "yes"
    assert ask(sample, "pure", "malloc")["reaches"] == "no"
    assert ask(sample, "dispatch", "second")["reaches"] == "possibly"
    assert ask(sample, "dispatch", "malloc")["reaches"] in ("possibly", "unknown")
    assert ask(sample, "careful", "folded")["reaches"] == "yes"
    assert ask(sample, "folded", "leaf")["reaches"] == "yes"
    limited = ask(sample, "main", "leaf", "--limit", "2")
    assert len(limited["paths"]) == 2 and limited["more_paths"]

    # Each edge of the path through `careful` ran, but not the path.
    sonde.record(sample, "careless")
    paths = ask(sonde.trace, "main", "on_error")["paths"]
    assert [(path["functions"][1], path["state"]) for path in paths] == [
        ("careless", "ran"),
        ("careful", "never ran"),
    ]
    assert "main can reach on_error" in sonde.text("graph", "-f", "main", "--paths-to", "on_error")


def test_recursion(sonde: Sonde, sample: Path) -> None:
    cycles = sonde.json("graph", sample, "--recursion")["cycles"]
    assert [sorted(cycle["functions"]) for cycle in cycles] == [["even", "odd"]]
    sonde.record(sample)
    assert "2 functions, ran" in sonde.text("graph", "--recursion")


def test_libraries_are_found_as_the_loader_would(sonde: Sonde) -> None:
    sources = {
        "part.c": """#include <unistd.h>
            int old_work(void) { return getuid() + 1; }
            int new_work(void) { return getgid() + 1; }
            __asm__(".symver old_work, work@V1; .symver new_work, work@@V2");
            static int chosen(void) { return getppid() + 1; }
            static void* choose(void) { return chosen; }
            int fast(void) __attribute__((ifunc("choose")));""",
        "part.map": "V1 { global: work; fast; local: *; }; V2 { global: work; } V1;",
        "main.c": """int work(void), early(void), fast(void);
            __asm__(".symver early, work@V1");
            int now(void) { return work(); }
            int then(void) { return early(); }
            int main(void) { return fast(); }""",
    }
    for name, text in sources.items():
        (sonde.folder / name).write_text(text)
    library = sonde.folder / "lib/libpart.so"
    library.parent.mkdir()
    sonde.prepare(
        "gcc", "-shared", "-fPIC", "part.c", "-Wl,--version-script=part.map", "-o", library
    )
    sonde.prepare("gcc", "main.c", "-Llib", "-lpart", "-Wl,-rpath,$ORIGIN/lib", "-o", "main")

    def reaches(start: str, goal: str, *options: str) -> Any:
        return sonde.json("graph", "main", "-f", start, "--paths-to", goal, *options)["reaches"]

    assert (reaches("now", "getgid"), reaches("now", "getuid")) == ("yes", "no")
    assert (reaches("then", "getgid"), reaches("then", "getuid")) == ("no", "yes")
    assert reaches("main", "getppid") == "possibly"

    (sonde.folder / "root/usr").mkdir(parents=True)
    library.parent.rename(sonde.folder / "root/usr/lib")
    assert reaches("now", "getgid") == "unknown"
    assert "libpart.so, which main needs, was not found" in sonde.text("graph", "main")
    assert reaches("now", "getgid", "--symbols", "root") == "yes"


def test_pictures_keep_names_as_text(sonde: Sonde, sample: Path) -> None:
    tool("dot")
    name = 'a"];<b>&amp;\\N\x1b'
    sonde.prepare("objcopy", "--redefine-sym", f"step={name}", sample, "<odd&")
    sonde.record("./<odd&")
    assert "style=dashed" in sonde.text("graph", "--format", "dot")
    picture = ElementTree.fromstring(sonde.text("graph", "-f", "careful", "--format", "svg"))
    texts = [each.text for each in picture.iter() if each.tag.endswith("text")]
    assert name.replace("\x1b", "\\x1b") in texts and "<odd&: around careful" in texts

    sonde.env = {"PATH": str(sonde.folder)}
    outcome = sonde.run("graph", "--format", "svg")
    assert outcome.status == 1 and "install graphviz" in outcome.messages


def test_a_target_seen_on_another_path_is_only_possible(sonde: Sonde) -> None:
    sonde.record(program("graph_callbacks.c"))
    assert sonde.json("graph", "-f", "loud", "--paths-to", "shout")["reaches"] == "yes"
    question = "graph", "-f", "quiet", "--paths-to", "shout"
    found = sonde.json(*question)
    assert found["reaches"] == "possibly"
    assert [(path["possible"], path["state"]) for path in found["paths"]] == [(True, "never ran")]
    assert "only possible" in sonde.text(*question)


def test_a_callback_from_an_untraced_library_is_not_its_users_call(sonde: Sonde) -> None:
    sonde.record("--layers", "user", program("graph_callbacks.c"))
    graph = sonde.json("graph")
    assert edge(graph, "main", "compare")["calls"] == 1
    assert sum(each["calls"] or 0 for each in graph["edges"] if each["callee"] == "compare") == 2
