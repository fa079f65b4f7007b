"""The ways in which a case can be compiled."""

from typing import NamedTuple

# Debian's architectures, but for the name of the first.
PORTS = ("x86_64", "i386", "arm64", "armhf", "armel")
ARM = ("armhf", "armel")
PC = ("x86_64",)  # What has no cross toolchain.
# Neither the stub that binds lazily nor the start-up code of libgcc's atomics has a landing pad.
BRANCH_PROTECTION = ["-mbranch-protection=standard", "-Wl,-z,now", "-mno-outline-atomics"]


# A static glibc needs these, and compiler-rt lacks them.
QUAD_FLOATS = ["-Wl,-u,__unordtf2,-u,__letf2,-u,__multf3", "-lgcc"]


class Build(NamedTuple):
    family: str
    flags: list[str]
    ports: tuple[str, ...] = PORTS
    is_stripped: bool = False  # It is recorded without its names, which only the reader gets.


DEFAULT = {
    "gcc-O0": Build("gcc", ["-O0"]),
    "gcc-O2": Build("gcc", ["-O2"]),
    "gcc-Os": Build("gcc", ["-Os"]),
    "clang-O2": Build("clang", ["-O2"]),
    "gcc-O2-nopie": Build("gcc", ["-O2", "-fno-pie", "-no-pie"]),
    "gcc-O2-noplt-now": Build("gcc", ["-O2", "-fno-plt", "-Wl,-z,now,-z,relro"]),
    "gcc-O2-cet": Build("gcc", ["-O2", "-fcf-protection=full", "-Wl,-z,ibtplt"], (*PC, "i386")),
}
# A port's other kind of code, for the portable cases that take gcc-O2. By itself, armhf compiles to
# Thumb-2 and armel to ARM, where -mthumb means Thumb-1.
MODES = {
    "gcc-O2-arm": Build("gcc", ["-O2", "-marm"], ("armhf",)),
    "gcc-O2-thumb": Build("gcc", ["-O2", "-mthumb"], ("armel",)),
    "gcc-O2-bti": Build("gcc", ["-O2", *BRANCH_PROTECTION], ("arm64",)),
}
# Run on request, for the cases that take every default build.
WIDE = {
    "gcc-O1": Build("gcc", ["-O1"]),
    "gcc-O3": Build("gcc", ["-O3"]),
    "gcc-O2-lto": Build("gcc", ["-O2", "-flto"]),
    "gcc-O2-gold": Build("gcc", ["-O2", "-fuse-ld=gold"]),
    "gcc-O2-lld": Build("gcc", ["-O2", "-fuse-ld=lld"], PC),
    "gcc-O2-mold": Build("gcc", ["-O2", "-fuse-ld=mold"], PC),
    "clang-O0": Build("clang", ["-O0"]),
    "clang-Os": Build("clang", ["-Os"]),
    "clang-O3-lld-now": Build("clang", ["-O3", "-fuse-ld=lld", "-Wl,-z,now"]),
    "gcc-O0-arm": Build("gcc", ["-O0", "-marm"], ("armhf",)),
    "gcc-Os-thumb": Build("gcc", ["-Os", "-mthumb"], ("armel",)),
}
# Run for the cases that name them.
SPECIAL = {
    "gcc-O2-static": Build("gcc", ["-O2", "-static"]),
    "musl-O2": Build("musl", ["-O2"], PC),
    "gcc-O2-static-runtime": Build("gcc", ["-O2", "-static-libstdc++", "-static-libgcc"]),
    "clang-O2-llvm-unwind": Build(
        "clang", ["-O2", "-stdlib=libc++", "--rtlib=compiler-rt", "--unwindlib=libunwind"], PC
    ),
}
# Run on request, for the cases that name all the builds on the right.
DERIVED = {
    "gcc-O2-static-pie": (
        Build("gcc", ["-O2", "-static-pie"], (*PC, "i386", "arm64")),
        ["gcc-O2-static"],
    ),
    "musl-O2-static": (Build("musl", ["-O2", "-static"], PC), ["gcc-O2-static", "musl-O2"]),
    "clang-O2-llvm-unwind-static-pie": (
        Build("clang", [*SPECIAL["clang-O2-llvm-unwind"].flags, "-static-pie", *QUAD_FLOATS], PC),
        ["gcc-O2-static", "clang-O2-llvm-unwind"],
    ),
}
DERIVED |= {
    f"{name}-stripped": (build._replace(is_stripped=True), needs)
    for name, (build, needs) in {
        "gcc-O2-static": (SPECIAL["gcc-O2-static"], ["gcc-O2-static"]),
        **DERIVED,
    }.items()
}
BUILDS = DEFAULT | MODES | WIDE | SPECIAL | {name: each[0] for name, each in DERIVED.items()}
GROUPS = ("default", "sample", "static", "wide", "all")


def is_static(name: str) -> bool:
    return bool({"-static", "-static-pie"} & set(BUILDS[name].flags))
