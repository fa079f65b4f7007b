"""32-bit ARM: the static graph, and the functions of stripped files."""

import bisect
import re
from collections import Counter
from pathlib import Path
from typing import Any, Callable

import pytest

from e2e.harness import ROOT, Sonde, program
from support.board import Board

slow = pytest.mark.slow

HARD, SOFT = "arm-linux-gnueabihf", "arm-linux-gnueabi"
BUILDS = [
    pytest.param(HARD, "-mthumb", id="thumb2"),
    pytest.param(SOFT, "-marm -no-pie -fno-pie", id="arm"),
    pytest.param(SOFT, "-mthumb -Os", id="thumb1"),
]


def edges_of(graph: Any) -> set[tuple[str, str, str]]:
    return {(each["caller"], each["callee"], each["layer"]) for each in graph["edges"]}


def possible_targets(graph: Any, caller: str) -> set[str]:
    sets = {call["target_set"] for call in graph["indirect_calls"] if call["caller"] == caller}
    return {
        n for each in graph["target_sets"] if each["id"] in sets for n in each["possible_targets"]
    }


def symbols_of(sonde: Sonde, path: Path, kind: str) -> list[tuple[int, str]]:
    table = sonde.prepare("readelf", "--wide", "--syms", path)
    found = re.findall(rf": (\w+) +\w+ {kind} +\w+ +\w+ +\d+ (\S+)", table)
    return sorted((int(address, 16), name) for address, name in found)


@pytest.mark.parametrize("triple, flags", BUILDS)
def test_static_edges(sonde: Sonde, triple: str, flags: str) -> None:
    sample = program("graph.c", *flags.split(), compiler=f"{triple}-gcc")
    graph = sonde.json("graph", sample, "--symbols", f"/usr/{triple}")
    assert edges_of(graph) >= {
        ("jumper", "leaf", "user"),
        ("by_table", "leaf", "user"),
        ("speak", "write", "library"),
        ("write", "write", "syscall"),
        ("ask", "getppid", "syscall"),
    }
    assert {"first", "second"} <= possible_targets(graph, "dispatch")
    assert "leaf" not in possible_targets(graph, "dispatch")
    assert not possible_targets(graph, "by_table")


def test_vtable_slots(sonde: Sonde) -> None:
    graph = sonde.json("graph", program("graph.cpp", compiler=f"{HARD}-g++"))
    targets = possible_targets(graph, "measure(Shape const&)")
    assert {"Square::area() const", "Triangle::area() const"} <= targets
    assert "Square::sides() const" not in targets


@pytest.mark.parametrize("flags", ["-pie", "-no-pie -fno-pie", "-fuse-ld=gold"])
def test_veneers_are_seen_through(sonde: Sonde, flags: str) -> None:
    source = ROOT / "tests/corpus/cases/arm_veneers.c"
    graph = sonde.json("graph", program(source, *flags.split(), compiler=f"{HARD}-gcc"), "--all")
    assert edges_of(graph) >= {
        ("arm_jumps_to_thumb", "in_thumb", "user"),
        ("thumb_to_arm", "in_arm", "user"),
        ("thumb_jumps_to_import", "toupper", "library"),
    }


@pytest.mark.parametrize("triple, flags", BUILDS)
def test_functions_of_a_stripped_program(sonde: Sonde, triple: str, flags: str) -> None:
    """Its symbols are the oracle. Linked statically, it holds all kinds of code and of data."""
    named = program("graph.cpp", "-static", *flags.split(), compiler=f"{triple}-g++")
    sonde.prepare(f"{triple}-strip", named, "-o", "stripped")
    graph = sonde.json("graph", "stripped", "--all")
    found = {node["address"] for node in graph["nodes"] if "address" in node}
    expected = {address & ~1 for address, _ in symbols_of(sonde, named, "I?FUNC")}
    assert len(found & expected) > 0.97 * len(expected) > 500
    assert len(found - expected) < 0.03 * len(expected)

    marks = [each for each in symbols_of(sonde, named, "NOTYPE") if each[1].startswith("$")]
    kinds = {marks[bisect.bisect(marks, (address, "~")) - 1][1][:2] for address in found}
    assert "$d" not in kinds


@slow
@pytest.mark.parametrize("name", ["armhf", "armel"])
def test_stripping_changes_no_count(
    sonde: Sonde, boards: Callable[[str], Board], name: str
) -> None:
    board = boards(name)
    named = program("graph.c", "-mthumb", "-Wl,--build-id=none", compiler=f"{board.triple}-gcc")
    sonde.prepare(f"{board.triple}-strip", named, "-o", "stripped")
    folder = board.put(named, sonde.folder / "stripped")
    names = {address & ~1: each for address, each in symbols_of(sonde, named, "FUNC")}

    sonde.record(*board.target, folder / named.name)
    expected = sonde.calls("user")
    sonde.record(*board.target, folder / "stripped")
    counts: Counter[str] = Counter()
    for function, calls in sonde.calls("user").items():
        counts[names[int(function.rpartition("0x")[2], 16)]] += calls
    assert len(expected) > 15 and counts == expected
