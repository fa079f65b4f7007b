"""Counts of the same run by other tools: Callgrind for calls, strace for system calls.

Callgrind's names will not do. It takes a jump between functions for a call, even into the middle
of one, and it names a library's function by the body that ran, such as __memcpy_avx_unaligned. So
its calls are read by address, and named from the program's symbols and instructions.
"""

import re
from collections import Counter
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from e2e.harness import Sonde, tool
from support.process import Argument


class Branch(NamedTuple):
    is_call: bool
    target: int | None  # If the instruction holds it.
    imported: str | None


class Calls(NamedTuple):
    user: Counter[str]
    library: Counter[str]


def stem(name: str) -> str:
    """A C function's name without the compiler's suffix or the file that tells it from another."""
    return re.split(r"[^\w+]", name)[0]


class Program:
    def __init__(self, sonde: Sonde, path: Argument):
        symbols = sonde.prepare("readelf", "--wide", "--syms", path)
        self.functions: dict[int, str] = {}
        self.aliases: dict[str, str] = {}
        for address, name in re.findall(r": (\w+) +\w+ FUNC +\w+ +\w+ +\d+ (\S+)", symbols):
            if ".cold" not in name:
                self.aliases[stem(name)] = self.functions.setdefault(int(address, 16), stem(name))

        listing = sonde.prepare("objdump", "--disassemble", "--no-show-raw-insn", "-j.text", path)
        listing += sonde.prepare("objdump", "--disassemble", "--no-show-raw-insn", "-j.init", path)
        self.branches: dict[int, Branch] = {}
        pattern = r"^ *(\w+):\t(?:bnd |notrack |addr32 )?(call|j\w+) +(.*)"
        for address, mnemonic, operand in re.findall(pattern, listing, re.M):
            direct = re.match(r"([0-9a-f]+) <", operand)
            imported = re.search(r"<(\w+)@(plt|GLIBC[\w.]+)>", operand)
            self.branches[int(address, 16)] = Branch(
                mnemonic == "call",
                int(direct[1], 16) if direct else None,
                imported[1] if imported else None,
            )

    def by_function(self, counts: Counter[str]) -> Counter[str]:
        """Sonde's counts under the names that are used here."""
        merged: Counter[str] = Counter()
        for name, count in counts.items():
            merged[self.aliases.get(stem(name), name)] += count
        return merged


class Edge(NamedTuple):
    caller_file: str
    source: int
    callee_file: str
    target: int
    times: int


def callgrind_edges(profile: str) -> Iterator[Edge]:
    file, callee_file = "", None
    lines = iter(profile.splitlines())
    for line in lines:
        key, _, value = line.partition("=")
        if key == "ob":
            file = value
        elif key == "cob":
            callee_file = value
        elif key == "calls":
            times, target = value.split()[:2]
            source = next(lines).split()[0]
            yield Edge(file, int(source, 0), callee_file or file, int(target, 0), int(times))
            callee_file = None


def callgrind(sonde: Sonde, command: Sequence[Argument]) -> tuple[Program, Calls]:
    sonde.prepare(
        tool("valgrind"),
        *["--tool=callgrind", "--callgrind-out-file=callgrind.out", "--dump-instr=yes"],
        *["--compress-strings=no", "--compress-pos=no", "--skip-plt=no", "--separate-recs=1"],
        *command,
    )
    program, path = Program(sonde, command[0]), str(Path(command[0]).resolve())
    edges = list(callgrind_edges((sonde.folder / "callgrind.out").read_text()))

    # Outside .text, Callgrind knows no file and gives run-time addresses. A call into the PLT,
    # whose target the instruction holds, shows where the program was loaded.
    bias = next(
        edge.target - target
        for edge in edges
        if (edge.caller_file, edge.callee_file) == (path, "???")
        and (target := program.branches[edge.source].target)
    )
    calls = Calls(Counter(), Counter())
    for edge in edges:
        branch = program.branches.get(edge.source) if edge.caller_file == path else None
        if branch and branch.imported:
            calls.library[branch.imported] += edge.times
        elif edge.callee_file in (path, "???"):
            target = edge.target - (bias if edge.callee_file == "???" else 0)
            if target in program.functions and not is_loop(program, branch, edge.source, target):
                calls.user[program.functions[target]] += edge.times
    return program, calls


def is_loop(program: Program, branch: Branch | None, source: int, target: int) -> bool:
    """Whether this is a function's jump back to its own first byte."""
    if not branch or branch.is_call or branch.target != target:
        return False
    return max(start for start in program.functions if start <= source) == target


def strace(sonde: Sonde, command: Sequence[Argument]) -> Counter[str]:
    """The system calls after the exec that starts the program."""
    sonde.prepare(tool("strace"), "--follow-forks", "--output=strace.out", *command)
    names = re.findall(r"^\d+ +(\w+)\(", (sonde.folder / "strace.out").read_text(), re.M)
    assert names[0] == "execve"
    return Counter(names[1:])
