"""Checks that each folder of src/ includes only the folders that it may use.

usage: layers.py SRC
"""

import re
import sys
from pathlib import Path
from typing import Iterator

# A folder may include the folders named here, and whatever those may include.
USES: dict[str, list[str]] = {
    "base": [],
    "abi": [],
    "agent": ["abi"],
    "binary": ["base"],
    "symbols": ["binary"],
    "code": ["binary"],
    "patch": ["abi", "code"],
    "callgraph": ["code", "symbols"],
    "trace": ["base"],
    "calls": ["trace"],
    "kernel": ["base"],
    "inject": ["abi", "base"],
    "capture": ["abi", "inject", "kernel", "calls"],
    "remote": ["capture"],
    "target": ["remote"],
    "record": ["remote", "patch", "symbols"],
    "analyze": ["calls", "symbols", "callgraph"],
    "report": ["analyze"],
    "export": ["report"],
    "view": ["report"],
    "cli": ["record", "export", "view"],
}
# Plans hold the standard library's containers, which the agent cannot have.
NOT_FOR_THE_AGENT = ("abi/plan.h", "abi/fixup.h")
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def reachable(folder: str) -> set[str]:
    return {folder}.union(*(reachable(used) for used in USES[folder]))


def objection(source: Path, header: str) -> str | None:
    """Why `source`, relative to src/, may not include `header`."""
    if "/" not in header:  # The folder's own: a CPU's header, or a generated table.
        header = f"{source.parts[0]}/{header}"
    folder, target = source.parts[0], header.split("/")[0]
    if target not in USES or ".." in header:
        return "includes are written from src/"
    if target not in reachable(folder):
        return f"{folder} may use only {', '.join(sorted(reachable(folder)))}"
    if header in NOT_FOR_THE_AGENT and folder in ("agent", "abi") and str(source) != "abi/plan.h":
        return "it is not freestanding"
    return None


def violations(root: Path) -> Iterator[str]:
    for path in sorted(root.glob("*/**/*")):
        source = path.relative_to(root)
        if path.suffix not in (".h", ".c", ".cpp", ".S"):
            continue
        if source.parts[0] not in USES:
            yield f"{path}: the folder {source.parts[0]} is not in the table of layers"
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            if match and (match[1] == '"' or (root / match[2]).exists()):
                if reason := objection(source, match[2]):
                    yield f"{path}:{number}: may not include {match[2]}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or 0)
