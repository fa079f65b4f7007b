"""Checks that a built agent can run inside any program, wherever it is loaded.

It may need no symbol, relocation or thread-local storage, and may touch no floating-point or
vector state, which the probes do not save.

usage: freestanding.py AGENT.elf...
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Iterator

X86 = (
    r"%([xyzt]?mm\d|st\b|k[0-7]\b)"  # By its operands,
    r"|^(f(?!s\b)|v|emms|(ld|st)mxcsr|xsave|xrstor|cvt)"  # or by its name.
)
# By ELF's e_machine: the disassembler, and a floating-point or vector instruction in its words.
CPUS = {
    3: ("objdump", X86),
    62: ("objdump", X86),
    40: ("arm-linux-gnueabihf-objdump", r"^(v|fldm|fstm|ldc|stc)"),
    183: ("aarch64-linux-gnu-objdump", r"[\t {]([bhsdqvzp]\d+|fp[cs]r)\b"),
}


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, env={**os.environ, "LC_ALL": "C"})


def violations(agent: Path) -> Iterator[str]:
    for name in re.findall(r" UND +(\S+)", output("readelf", "--wide", "--syms", agent)):
        yield f"undefined symbol: {name}"
    relocations = output("readelf", "--wide", "--relocs", agent)
    for section in re.findall(r"^Relocation section '(.*)'", relocations, re.M):
        yield f"relocations in {section}"
    if re.search(r"^ +TLS ", output("readelf", "--wide", "--segments", agent), re.M):
        yield "thread-local storage"
    disassembler, forbidden = CPUS[agent.read_bytes()[18]]
    listing = output(disassembler, "--disassemble", "--no-show-raw-insn", agent)
    listing = re.sub(r"<sonde_image>:\n(.+\n)+", "", listing)  # The head is data.
    listing = re.sub(r"[0-9a-f]+ <.*", "", listing)  # An address can look like a register.
    instructions = re.findall(r"^ *([0-9a-f]+):\t(.*)", listing, re.M)
    if not instructions:
        yield "no code to check"
    for address, text in instructions:
        if re.search(forbidden, text):
            yield f"floating-point or vector instruction at {address}: {text}"
        if forbidden == X86 and re.match(
            r"rep\w* +(movs|stos|cmps|scas|lods)|(movs|stos)[bwlq]? ", text
        ):
            yield f"string instruction, which depends on the direction flag, at {address}: {text}"


if __name__ == "__main__":
    found = [f"{name}: {each}" for name in sys.argv[1:] for each in violations(Path(name))]
    sys.exit("\n".join(found) or 0)
