"""A case is one C or C++ file whose leading comments hold these lines:

  // builds: default | NAME...     builds that run unless --build says otherwise
  // also: NAME...                 builds that run only when --build asks for them
  // arch: x86_64                  the only architecture the case is for
  // flags: FLAG...                extra compiler flags
  // library: libNAME.so...        also build the file as these, with -DLIBRARY=1, 2 and so on
  // exit: N | SIGNAME             how the program ends (default: 0)
  // calls: LAYER NAME N           calls anywhere in the tree
  // edge: CALLER CALLEE N         calls of CALLEE directly below CALLER
  // under: ANCESTOR LAYER NAME N  calls anywhere below ANCESTOR

N is exact, >=N or <=N. A CALLER, CALLEE or ANCESTOR is a user function unless a
`calls: library` line of the same file names it. C++ names are demangled and keep
their template arguments, but not their return type or parameter list.
A program that ends with status 77 when it runs untraced is skipped.
"""

import platform
import re
import signal
from dataclasses import dataclass, field
from pathlib import Path

from corpus import builds
from corpus.expectations import Expectation, parse_expectation


@dataclass
class Case:
    path: Path
    builds: list[str] = field(default_factory=list)
    also: list[str] = field(default_factory=list)
    arch: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    library: list[str] = field(default_factory=list)
    status: int = 0  # Negative for death by signal.
    expectations: list[Expectation] = field(default_factory=list)

    def select_builds(self, wanted: list[str]) -> list[str]:
        """`wanted` holds names of builds, and of the groups default, wide and all."""
        if self.arch and platform.machine() not in self.arch:
            return []
        wide = list(builds.WIDE) if set(builds.DEFAULT) <= set(self.builds) else []
        groups = {"default": self.builds, "wide": wide, "all": self.builds + self.also + wide}
        names = {name for word in wanted for name in groups.get(word, [word])}
        return [name for name in dict.fromkeys(groups["all"]) if name in names]


def load_case(path: Path) -> Case:
    header = re.split(r"^(?!//)", path.read_text(), maxsplit=1, flags=re.M)[0]
    lines = [(key, rest.split()) for key, rest in re.findall(r"^// ([a-z]+):(.*)", header, re.M)]
    library_names = set(re.findall(r"^// calls: library (\S+)", header, re.M))
    case = Case(path)
    for key, words in lines:
        if key in ("calls", "edge", "under"):
            case.expectations.append(parse_expectation(key, words, library_names))
        elif key in ("builds", "also"):
            for word in words:
                if word != "default" and word not in builds.BUILDS:
                    raise ValueError(f"unknown build `{word}`")
                getattr(case, key).extend(builds.DEFAULT if word == "default" else [word])
        elif key in ("arch", "flags", "library"):
            getattr(case, key).extend(words)
        elif key == "exit" and len(words) == 1:
            fatal = signal.Signals.__members__.get(words[0])
            case.status = -fatal if fatal else int(words[0])
        else:
            raise ValueError(f"malformed line `{key}: {' '.join(words)}`")
    if not case.builds or not case.expectations:
        raise ValueError("needs a builds line and at least one expectation")
    return case


def load_cases(folder: Path, names: list[str]) -> list[Case]:
    paths = {path.stem: path for path in folder.resolve().glob("*.c*")}
    cases = []
    for name in [Path(name).stem for name in names] or sorted(paths):
        if name not in paths:
            raise ValueError(f"no case named {name} in {folder}")
        try:
            cases.append(load_case(paths[name]))
        except ValueError as error:
            raise ValueError(f"{paths[name].name}: {error}") from None
    return cases
