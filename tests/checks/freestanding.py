"""Checks that the built agent can run inside any program, wherever it is loaded.

It may need no symbol, relocation or thread-local storage, and may touch no floating-point or
vector state, which the probes do not save.

usage: freestanding.py AGENT.elf
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Iterator

FLOATING_POINT_OR_VECTOR = re.compile(
    r"%([xyzt]?mm\d|st\b|k[0-7]\b)"  # By its operands,
    r"|^(f(?!s\b)|v|emms|(ld|st)mxcsr|xsave|xrstor|cvt)"  # or by its name.
)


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
    listing = output("objdump", "--disassemble", "--no-show-raw-insn", agent)
    instructions = re.findall(r"^ *([0-9a-f]+):\t([^#<\n]*)", listing, re.M)
    if not instructions:
        yield "no code to check"
    for address, text in instructions:
        if FLOATING_POINT_OR_VECTOR.search(text):
            yield f"floating-point or vector instruction at {address}: {text}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or 0)
