"""Counts of the same run by other tools: Callgrind for calls, strace for system calls.

Callgrind's own call graph will not do. It takes a jump into the middle of a function for a call,
misses a jump to a symbol without a size, and names a library's function by the body that ran, such
as __memcpy_avx_unaligned. So its counts are read by address: a function was called as often as its
first instruction ran, less its loops to there, and an import as often as a branch to it was taken.
"""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple, Sequence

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
        # Functions in assembly may have no type. Their inner labels, like cold parts, have a dot.
        pattern = r": (\w+) +\w+ (FUNC|NOTYPE) +\w+ +\w+ +\d+ (\S+)"
        for address, kind, name in re.findall(pattern, symbols):
            if (".cold" if kind == "FUNC" else ".") not in name:
                self.aliases[stem(name)] = self.functions.setdefault(int(address, 16), stem(name))

        listing = sonde.prepare("objdump", "--disassemble", "--no-show-raw-insn", "-j.text", path)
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

    def is_loop(self, address: int) -> bool:
        """Whether the instruction is a function's jump back to its own first byte."""
        branch = self.branches[address]
        if branch.is_call or branch.target not in self.functions:
            return False
        return max(start for start in self.functions if start <= address) == branch.target

    def by_function(self, counts: Counter[str]) -> Counter[str]:
        """Sonde's counts under the names that are used here."""
        merged: Counter[str] = Counter()
        for name, count in counts.items():
            merged[self.aliases.get(stem(name), name)] += count
        return merged


class Edge(NamedTuple):
    source: int
    target_file: str
    target: int
    times: int


class Profile:
    """The instructions that ran in each file, and the branches that Callgrind took for calls."""

    def __init__(self, text: str):
        self.runs: dict[str, Counter[int]] = defaultdict(Counter)
        self.edges: dict[str, list[Edge]] = defaultdict(list)
        file, target_file = "", None
        lines = iter(text.splitlines())
        for line in lines:
            key, _, value = line.partition("=")
            if key == "ob":
                file = value
            elif key == "cob":
                target_file = value
            elif key == "calls":
                times, target = (int(word, 0) for word in value.split()[:2])
                source = int(next(lines).split()[0], 0)
                self.edges[file].append(Edge(source, target_file or file, target, times))
                target_file = None
            elif line.startswith("0x"):
                address, _, runs = line.split()
                self.runs[file][int(address, 0)] += int(runs)


def callgrind(sonde: Sonde, command: Sequence[Argument]) -> tuple[Program, Calls]:
    sonde.prepare(
        tool("valgrind"),
        *["--tool=callgrind", "--callgrind-out-file=callgrind.out", "--dump-instr=yes"],
        *["--compress-strings=no", "--compress-pos=no", "--skip-plt=no", "--separate-recs=1"],
        *command,
    )
    program, path = Program(sonde, command[0]), str(Path(command[0]).resolve())
    profile = Profile((sonde.folder / "callgrind.out").read_text())
    edges = [edge for edge in profile.edges[path] if edge.source in program.branches]

    # Outside .text, Callgrind knows no file and gives run-time addresses. A call into the PLT,
    # whose target the instruction holds, shows where the program was loaded.
    bias = next(
        edge.target - target
        for edge in edges
        if edge.target_file == "???" and (target := program.branches[edge.source].target)
    )
    calls = Calls(Counter(), Counter())
    for address, name in program.functions.items():
        if runs := profile.runs[path][address] + profile.runs["???"][address + bias]:
            calls.user[name] += runs
    for edge in edges:
        if imported := program.branches[edge.source].imported:
            calls.library[imported] += edge.times
        elif program.is_loop(edge.source):
            calls.user[program.functions[edge.target]] -= edge.times
    return program, calls


def strace(sonde: Sonde, command: Sequence[Argument]) -> Counter[str]:
    """The system calls after the exec that starts the program."""
    sonde.prepare(tool("strace"), "--follow-forks", "--output=strace.out", *command)
    names = re.findall(r"^\d+ +(\w+)\(", (sonde.folder / "strace.out").read_text(), re.M)
    assert names[0] == "execve"
    return Counter(names[1:])
