"""Compiles a case."""

from pathlib import Path

from corpus.builds import BUILDS
from corpus.case import Case
from support import cache

COMMON_FLAGS = ["-Wall", "-Wextra", "-U_FORTIFY_SOURCE"]
STANDARDS = {".c": "-std=gnu11", ".cpp": "-std=gnu++20"}
COMPILERS = {
    "gcc": {".c": "gcc", ".cpp": "g++"},
    "clang": {".c": "clang", ".cpp": "clang++"},
    "musl": {".c": "musl-gcc"},
}


def compiler(case: Case, build: str) -> str:
    return COMPILERS[BUILDS[build].family][case.path.suffix]


def commands(case: Case, build: str) -> list[list[str]]:
    flags = BUILDS[build].flags
    base = [compiler(case, build), STANDARDS[case.path.suffix], *COMMON_FLAGS, str(case.path)]
    base += case.flags
    # A library is compiled the same in every build, but for the choice of its C++ runtime.
    shared = ["-O2", "-shared", "-fPIC", *(flag for flag in flags if "lib=" in flag)]
    libraries = [
        [*base, *shared, f"-DLIBRARY={number}", "-o", name]
        for number, name in enumerate(case.library, 1)
    ]
    program = [*base, *flags, "-o", case.path.stem]
    if case.library:
        # With --as-needed, a library that is only dlopened is not linked in.
        program += ["-L.", "-Wl,--as-needed,--enable-new-dtags,-rpath,$ORIGIN"]
        program += [f"-l:{name}" for name in case.library]
    return [*libraries, program]


def compile_case(case: Case, build: str) -> Path:
    sources = [case.path, *sorted(case.path.parent.glob("*.h"))]
    return cache.build(f"{case.path.stem}-{build}", commands(case, build), sources) / case.path.stem
