"""The ways in which a case can be compiled."""

from typing import NamedTuple


class Build(NamedTuple):
    family: str
    flags: list[str]


DEFAULT = {
    "gcc-O0": Build("gcc", ["-O0"]),
    "gcc-O2": Build("gcc", ["-O2"]),
    "gcc-Os": Build("gcc", ["-Os"]),
    "clang-O2": Build("clang", ["-O2"]),
    "gcc-O2-nopie": Build("gcc", ["-O2", "-fno-pie", "-no-pie"]),
    "gcc-O2-noplt-now": Build("gcc", ["-O2", "-fno-plt", "-Wl,-z,now,-z,relro"]),
    "gcc-O2-cet": Build("gcc", ["-O2", "-fcf-protection=full", "-Wl,-z,ibtplt"]),
}
# Run on request, for the cases that take every default build.
WIDE = {
    "gcc-O1": Build("gcc", ["-O1"]),
    "gcc-O3": Build("gcc", ["-O3"]),
    "gcc-O2-lto": Build("gcc", ["-O2", "-flto"]),
    "gcc-O2-gold": Build("gcc", ["-O2", "-fuse-ld=gold"]),
    "gcc-O2-lld": Build("gcc", ["-O2", "-fuse-ld=lld"]),
    "gcc-O2-mold": Build("gcc", ["-O2", "-fuse-ld=mold"]),
    "clang-O0": Build("clang", ["-O0"]),
    "clang-Os": Build("clang", ["-Os"]),
    "clang-O3-lld-now": Build("clang", ["-O3", "-fuse-ld=lld", "-Wl,-z,now"]),
}
# Run for the cases that name them.
SPECIAL = {
    "gcc-O2-static": Build("gcc", ["-O2", "-static"]),
    "musl-O2": Build("musl", ["-O2"]),
    "gcc-O2-static-runtime": Build("gcc", ["-O2", "-static-libstdc++", "-static-libgcc"]),
    "clang-O2-llvm-unwind": Build(
        "clang", ["-O2", "-stdlib=libc++", "--rtlib=compiler-rt", "--unwindlib=libunwind"]
    ),
}
BUILDS = DEFAULT | WIDE | SPECIAL
