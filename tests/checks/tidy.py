"""Runs clang-tidy on a build's sources, and on every CPU's agent.

Most of its time goes into the standard library's headers, once for each file. So the files of a
component are joined into one text. Where such a batch fails, be it only because two files use one
private name, its halves are tried, down to single files; only those are ever reported.

usage: tidy.py BUILD [FILE-OR-FOLDER...]
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
AGENT = ROOT / "src/agent"
# Each agent's folders, the first being its own, and what makes clang compile for its CPU.
AGENTS = {
    ("x86_64", "x86"): ["--target=x86_64-linux-gnu"],
    ("i386", "x86"): ["--target=i686-linux-gnu", "-malign-double"],
    ("arm64",): ["--target=aarch64-linux-gnu"],
    ("arm", "arm/v5"): ["--target=arm-linux-gnueabihf", "-march=armv5te", "-mfloat-abi=soft"],
}
AGENT_FLAGS = [
    "-std=c++20",
    "-ffreestanding",
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",
]
# GCC's -Wshadow finds more, and does not hold one file's names against another's.
MORE_FLAGS = ["-Wno-shadow", "-Wno-unknown-warning-option", "-fno-caret-diagnostics"]
INCLUDE = re.compile(r'^#include (<.*>|".*\.h")\n', re.M)
# clang-format leaves all that a namespace declares at the start of a line.
DECLARED = re.compile(
    r"^(?:(?:struct|class|enum class|enum|using) ([\w:]+)|(?!namespace|using|TEST)"
    r"[\w\[][^(={\n]*?(?<![\w:])(\w+)(?:\[\w*\])?(?:\(| =|\{|;))",
    re.M,
)
USED = re.compile(r"(?<![\w.>])(?:k?[A-Z]\w*|\w+(?=\())")  # Types, constants and functions.


class Batch(NamedTuple):
    files: list[Path]
    flags: tuple[str, ...]


def groups_of_build(build: Path) -> Iterator[Batch]:
    """The files of each target, but for the agents."""
    targets: dict[tuple[str, ...], Batch] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file, words = Path(entry["file"]).resolve(), shlex.split(entry["command"])
        if file.suffix != ".cpp" or ROOT / "src" not in file.parents or AGENT in file.parents:
            continue
        output = words.index("-o")
        target = words[output + 1].partition(".dir/")[0]
        flags = tuple(words[1:output])
        targets.setdefault((target, *flags), Batch([], flags)).files.append(file)
    yield from targets.values()


def groups_of_agents() -> Iterator[Batch]:
    for folders, target in AGENTS.items():
        flags = (*target, *AGENT_FLAGS, f"-I{ROOT / 'src'}", f"-I{AGENT / folders[0]}")
        yield Batch(sorted(AGENT.glob("*.cpp")), flags)
        for folder in folders:  # These may declare one symbol in two ways.
            yield from (Batch([file], flags) for file in sorted((AGENT / folder).glob("*.cpp")))


def private_names(file: Path) -> set[str]:
    parts = re.findall(r"^namespace \{\n(.*?)^\}  // namespace\n", file.read_text(), re.M | re.S)
    found = DECLARED.findall("".join(parts))
    return {(kind or other).split("::")[-1] for kind, other in found} - {"enum", "namespace"}


def without_clashes(group: Batch) -> Iterator[Batch]:
    """A private name can clash with a later file's use of that word, so those go first."""
    names = {file: private_names(file) for file in group.files}
    words = {file: set(USED.findall(re.sub(r"//.*", "", file.read_text()))) for file in group.files}
    batches: dict[int, list[Path]] = defaultdict(list)
    for file in group.files:
        for number in range(len(group.files)):
            batch = batches[number]
            hiders = [place for place, each in enumerate(batch) if names[each] & words[file]]
            latest = min(hiders, default=len(batch))
            if not any(names[file] & words[each] for each in batch[latest:]):
                batch.insert(latest, file)
                break
    return (Batch(files, group.flags) for files in batches.values())


def joined(files: list[Path]) -> str:
    """As one main file, because several checks look at nothing that is included."""
    seen: set[str] = set()
    parts = []
    for file in files:
        text = file.read_text()
        parts.append(INCLUDE.sub(lambda line: "" if line[1] in seen else line[0], text))
        seen.update(INCLUDE.findall(text))
    return "".join(parts)


def findings(batch: Batch) -> str:
    files, flags = batch
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as text:
        text.write(joined(files))
        text.flush()
        source = files[0] if len(files) == 1 else text.name
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", str(source), "--"]
        command += [*flags, *MORE_FLAGS]
        result = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
    if result.returncode == 0:
        return ""
    if len(files) == 1:
        return result.stdout or f"clang-tidy failed on {source}\n"
    half = len(files) // 2
    found = findings(Batch(files[:half], flags)) + findings(Batch(files[half:], flags))
    if not found:
        clash = re.search("error: .*", result.stdout)
        print(f"slow: files beside {files[0]} clash when joined: {clash and clash[0]}", flush=True)
    return found


def main(build: str, *chosen: str) -> int:
    places = {Path(each).resolve() for each in chosen} or {ROOT}
    batches: list[Batch] = []
    for files, flags in [*groups_of_build(Path(build)), *groups_of_agents()]:
        batches += without_clashes(Batch([f for f in files if places & {f, *f.parents}], flags))
    # The largest go first, so that no core is left alone with one at the end.
    batches.sort(key=lambda batch: -sum(file.stat().st_size for file in batch.files))
    status = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for found in filter(None, pool.map(findings, batches)):
            print(found, end="", flush=True)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
