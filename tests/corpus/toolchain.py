"""Compiles a case."""

from pathlib import Path

from corpus.builds import BUILDS
from corpus.case import Case
from corpus.places import NATIVE_PORT
from support import cache
from support.board import PORTS

COMMON_FLAGS = ["-Wall", "-Wextra", "-U_FORTIFY_SOURCE"]
NAMED_COPY = "named"  # Beside a program that is stripped.
STANDARDS = {".c": "-std=gnu11", ".cpp": "-std=gnu++20"}
COMPILERS = {
    "gcc": {".c": "gcc", ".cpp": "g++"},
    "clang": {".c": "clang", ".cpp": "clang++"},
    "musl": {".c": "musl-gcc"},
}
# What gcc has built in.
CLANG_BASELINES = {"armhf": ["-march=armv7-a", "-mthumb"], "armel": ["-march=armv5te"]}


def compiler(case: Case, build: str, port: str) -> list[str]:
    family = BUILDS[build].family
    name = COMPILERS[family][case.path.suffix]
    if port == NATIVE_PORT:
        return [name]
    triple = PORTS[port].triple
    if family == "clang":
        return [name, f"--target={triple}", *CLANG_BASELINES.get(port, [])]
    return [f"{triple}-{name}"]


def commands(case: Case, build: str, port: str) -> list[list[str]]:
    flags = BUILDS[build].flags
    base = [
        *compiler(case, build, port),
        STANDARDS[case.path.suffix],
        *COMMON_FLAGS,
        str(case.path),
    ]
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
    if not BUILDS[build].is_stripped:
        return [*libraries, program]
    strip = "strip" if port == NATIVE_PORT else f"{PORTS[port].triple}-strip"
    stem = case.path.stem
    return [[*program, "-Wl,--build-id"], ["cp", stem, NAMED_COPY], [strip, stem]]


def compile_case(case: Case, build: str, port: str) -> Path:
    sources = [case.path, *sorted(case.path.parent.glob("*.h"))]
    name = f"{case.path.stem}-{port}-{build}"
    return cache.build(name, commands(case, build, port), sources) / case.path.stem
