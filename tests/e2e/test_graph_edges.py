"""The static graph agrees with objdump, and with what a trace shows."""

import bisect
import re
from pathlib import Path
from typing import Any, Callable

import pytest

from e2e.harness import ROOT, Sonde, jpeg_decoder, program, tool
from support.process import Argument

# A site's address and kind, and its callee: an address, or the symbol of an import.
Site = tuple[int, str, int | str]

FUNCTION = re.compile(r"([0-9a-f]{16}) +\w+ (?:FUNC +\w+|NOTYPE +GLOBAL) +\w+ +\d+ (\S+)")
FRAME = re.compile(r" FDE cie=\w+ pc=([0-9a-f]+)")
BRANCH = re.compile(
    r" *([0-9a-f]+):\t(?:(?:bnd|notrack|addr32|data16|rex\.W|cs) +)*(call|j\w+) +(.*)"
)
DIRECT = re.compile(r"([0-9a-f]+) <.*>")
THROUGH_SLOT = re.compile(r"\*\S+\(%rip\) +# ([0-9a-f]+) ")
SLOT = re.compile(r"^([0-9a-f]+) R_X86_64_(?:GLOB_DAT|JUMP_SLOT) +([^@\s]+)", re.M)


def function_finder(sonde: Sonde, binary: Argument) -> Callable[[int], int | str]:
    """objdump's headings will not do: libjpeg has labels in its assembly, and unnamed functions."""
    tables = sonde.prepare("readelf", "--wide", "--syms", "--debug-dump=frames", binary)
    names = {int(start, 16): name.removesuffix(".cold") for start, name in FUNCTION.findall(tables)}
    starts = sorted({*names, *(int(start, 16) for start in FRAME.findall(tables))})

    def function_at(address: int) -> int | str:
        start = starts[bisect.bisect(starts, address) - 1]
        return names.get(start, start)

    return function_at


def sites_by_objdump(sonde: Sonde, binary: Argument) -> set[Site]:
    relocations = sonde.prepare(tool("objdump"), "-R", binary)
    slots = {int(slot, 16): name for slot, name in SLOT.findall(relocations)}
    branches = []
    section = ""
    stubs: dict[int, str] = {}
    recent: list[int] = []
    for line in sonde.prepare("objdump", "-d", "--no-show-raw-insn", binary).splitlines():
        if line.startswith("Disassembly of section"):
            section = line.split()[-1]
        elif section.startswith(".plt"):
            recent += [int(found, 16) for found in re.findall(r"^ *([0-9a-f]+):", line)]
            if slot := THROUGH_SLOT.search(line):
                stubs.update({each: slots.get(int(slot[1], 16), "") for each in recent[-3:]})
                recent = []
        elif branch := BRANCH.match(line):
            kind = "direct" if branch[2] == "call" else "tail"
            branches.append((int(branch[1], 16), kind, branch[3]))

    sites: set[Site] = set()
    function_at = function_finder(sonde, binary)
    for address, kind, operand in branches:
        if direct := DIRECT.fullmatch(operand):
            target = int(direct[1], 16)
            if kind == "direct" or function_at(target) != function_at(address):
                sites.add((address, kind, stubs.get(target, target)))
        elif (slot := THROUGH_SLOT.match(operand)) and int(slot[1], 16) in slots:
            sites.add((address, kind, slots[int(slot[1], 16)]))
    return sites


def assert_agrees_with_objdump(sonde: Sonde, binary: Argument, graph: Any) -> None:
    nodes = {node["id"]: node for node in graph["nodes"]}
    ours: dict[int, Site] = {}
    for edge in graph["edges"]:
        callee = nodes[edge["to"]]
        if nodes[edge["from"]]["layer"] != "user" or not edge["static"] or edge.get("inlined"):
            continue
        for site in edge["sites"] if callee["layer"] != "syscall" else []:
            target = callee["address"] if callee["layer"] == "user" else edge["callee"]
            ours[site["address"]] = (site["address"], edge["kind"], target)

    theirs = sites_by_objdump(sonde, binary)
    assert len(theirs) > 20
    # Sonde demangles, and also follows a slot's pointer through a register.
    mangled = {address for address, _, to in theirs if isinstance(to, str) and to.startswith("_Z")}
    assert all(isinstance(ours[address][2], str) for address in mangled)
    ours.update({site[0]: (*ours[site[0]][:2], site[2]) for site in theirs if site[0] in mangled})
    assert theirs - set(ours.values()) == set()
    listing = sonde.prepare("objdump", "-d", "--no-show-raw-insn", binary)
    for address, _, _ in set(ours.values()) - theirs:
        assert re.search(rf" {address:x}:\t(notrack )?(call|jmp) +\*%r", listing), hex(address)


def assert_holds_the_trace(sonde: Sonde, graph: Any) -> None:
    """Each call is on a static edge, unless its caller has an indirect call."""
    edges = [edge for edge in graph["edges"] if not edge.get("inlined")]
    indirect = {call["from"] for call in graph["indirect_calls"]}
    users = {node["id"] for node in graph["nodes"] if node["layer"] == "user"}
    calls = [edge for edge in edges if edge["layer"] in ("user", "library") and edge["calls"]]
    assert sum(edge["static"] for edge in calls) > 10
    surprises = [e for e in calls if not e["static"] and e["from"] in users - indirect]
    assert surprises == []

    expected = sonde.calls("user")
    del expected["_start"]
    for edge in calls:
        if edge["layer"] == "user":
            expected[edge["callee"]] -= edge["calls"]
    assert {name: count for name, count in expected.items() if count != 0} == {}


def command_for(name: str, compiler: str, level: str) -> list[Argument]:
    if name == "jpeg":
        decoder = program(ROOT / "examples/jpeg/decode.c", level, "-l:libjpeg.a", compiler=compiler)
        return [decoder, *jpeg_decoder()[1:]]
    if name == "sqlite":
        source = ROOT / "bench/workloads/sqlite.c"
        return [program(source, level, "-l:libsqlite3.a", "-lm", compiler=compiler), "0.002"]
    return [program("graph.cpp", level, compiler={"gcc": "g++", "clang": "clang++"}[compiler])]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("name", ["jpeg", "sqlite", "c++"])
def test_real_programs(sonde: Sonde, name: str, compiler: str, level: str) -> None:
    command = command_for(name, compiler, level)
    sonde.record("--layers", "user,library", *command)
    graph = sonde.json("graph")
    assert_agrees_with_objdump(sonde, command[0], graph)
    assert_holds_the_trace(sonde, graph)


@pytest.mark.parametrize(
    "flags",
    [
        "gcc -fno-plt",
        "gcc -fno-pie -no-pie",
        "gcc -fcf-protection -Wl,-z,ibtplt,-z,now",
        "gcc -fuse-ld=gold",
        "gcc -fuse-ld=mold",
        "clang -fuse-ld=lld -fno-plt -Os",
    ],
)
def test_forms_of_import(sonde: Sonde, flags: str) -> None:
    compiler, *options = flags.split()
    binary: Path = program("graph.c", *options, compiler=compiler)
    sonde.record("--layers", "user,library", binary)
    graph = sonde.json("graph")
    assert_agrees_with_objdump(sonde, binary, graph)
    assert_holds_the_trace(sonde, graph)
    callers = {call["caller"] for call in graph["indirect_calls"]}
    assert "dispatch" in callers and "by_table" not in callers
