"""A case is one C or C++ file whose leading comments hold these lines:

  // builds: default | NAME...     builds that run unless --build says otherwise
  // also: NAME...                 builds that run only when --build asks for them
  // never: NAME...                builds that cannot do what the case needs
  // arch: CPU...                  only for these: x86_64 i386 arm64 armhf armel, or arm for both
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

--build takes the name of a build, or of a group:

  default  what the builds line names; on ARM also the other instruction set, or BTI and PAC
  sample   of those, the plain gcc-O2 ones and one more that varies; the default on a board
  static   the static builds of the cases that name one
  wide     more compilers, levels and linkers
  all      all of these, and what the also line names
"""

import re
import signal
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterable

from corpus import builds
from corpus.expectations import Expectation, parse_expectation


@dataclass
class Case:
    path: Path
    builds: list[str] = field(default_factory=list)
    also: list[str] = field(default_factory=list)
    never: list[str] = field(default_factory=list)
    arch: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    library: list[str] = field(default_factory=list)
    status: int = 0  # Negative for death by signal.
    expectations: list[Expectation] = field(default_factory=list)

    def select_builds(self, wanted: list[str], port: str) -> list[str]:
        """`wanted` holds names of builds and of groups."""
        if self.arch and port not in self.arch:
            return []

        def on_port(names: Iterable[str]) -> list[str]:
            allowed = (name for name in dict.fromkeys(names) if name not in self.never)
            return [name for name in allowed if port in builds.BUILDS[name].ports]

        named = self.builds + self.also
        modes = builds.MODES if "gcc-O2" in self.builds and not self.arch else {}
        default = on_port([*self.builds, *modes])
        wide = on_port(builds.WIDE if set(builds.DEFAULT) <= set(self.builds) else [])
        derived = [name for name, (_, needs) in builds.DERIVED.items() if set(needs) <= set(named)]
        every = on_port([*default, *self.also, *derived, *wide])
        sample = [name for name in default if name == "gcc-O2" or name in builds.MODES]
        if others := [name for name in default if name not in sample]:
            sample.append(others[zlib.crc32(f"{self.path.stem} {port}".encode()) % len(others)])
        static = [name for name in every if builds.is_static(name)]
        groups = dict(zip(builds.GROUPS, [default, sample, static, wide, every]))
        names = {name for word in wanted for name in groups.get(word, [word])}
        return [name for name in every if name in names]


def load_case(path: Path) -> Case:
    header = re.split(r"^(?!//)", path.read_text(), maxsplit=1, flags=re.M)[0]
    lines = [(key, rest.split()) for key, rest in re.findall(r"^// ([a-z]+):(.*)", header, re.M)]
    library_names = set(re.findall(r"^// calls: library (\S+)", header, re.M))
    case = Case(path)
    for key, words in lines:
        if key in ("calls", "edge", "under"):
            case.expectations.append(parse_expectation(key, words, library_names))
        elif key in ("builds", "also", "never"):
            for word in words:
                if word != "default" and word not in builds.BUILDS:
                    raise ValueError(f"unknown build `{word}`")
                getattr(case, key).extend(builds.DEFAULT if word == "default" else [word])
        elif key == "arch":
            for word in words:
                if word != "arm" and word not in builds.PORTS:
                    raise ValueError(f"unknown CPU `{word}`")
                case.arch.extend(builds.ARM if word == "arm" else [word])
        elif key in ("flags", "library"):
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
