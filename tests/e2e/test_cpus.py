"""What the planner and the patches must do on each CPU, beyond the corpus."""

import re
import subprocess
import uuid
from pathlib import Path
from typing import Callable

import pytest

from e2e.harness import Sonde, program, tool
from support.board import SCRIPT, Board

slow = pytest.mark.slow
Boards = Callable[[str], Board]
LIBRARIES = {
    "libsqlite3-0": "libsqlite3.so.0",
    "libjpeg62-turbo": "libjpeg.so.62",
    "libstdc++6": "libstdc++.so.6",
}


@pytest.mark.parametrize(
    "name", ["arm64", *(pytest.param(name, marks=slow) for name in ("armhf", "armel", "i386"))]
)
@pytest.mark.parametrize("package", LIBRARIES)
def test_planner_covers_debians_libraries(
    sonde: Sonde, boards: Boards, name: str, package: str
) -> None:
    board = boards(name)
    sysroot = subprocess.check_output([SCRIPT, "sysroot", name, package], text=True).strip()
    library = next(Path(sysroot).glob(f"usr/lib/*/{LIBRARIES[package]}"))
    links = ["-Wl,--no-as-needed,--allow-shlib-undefined,-rpath,$ORIGIN", library]
    user = program("code_places.c", *links, compiler=f"{board.triple}-gcc")
    folder = board.put(library, user)
    inside = ["--inside", library.name, "--layers", "user,library"]
    sonde.record(*board.target, *inside, folder / user.name)
    board.run("rm", "-r", folder)
    functions = sonde.json("info")["functions"]
    print(f"{library.name}: {functions['traced']} of {functions['found']}")
    symbols = sonde.prepare("readelf", "--wide", "--dyn-syms", library)
    exported = set(re.findall(r": (\w+) +\d+ FUNC +\w+ +\w+ +\d+ ", symbols))
    assert functions["found"] > len(exported) > 100
    sonde.assert_whole(coverage=0.995)


@pytest.mark.parametrize(
    "name, address, flush",
    [
        ("arm64", "%x2", "p:{group}/flush sync_icache_aliases"),
        # Its flush takes no probe, so this shows only that the kernel's function for it has run.
        ("armhf", "%r2", "r:{group}/flush copy_to_user_page"),
    ],
)
def test_kernel_flushes_the_instruction_cache(
    sonde: Sonde, boards: Boards, name: str, address: str, flush: str
) -> None:
    """An emulator forgives a missing flush, so the kernel is watched as it writes the code."""
    board = boards(name)
    folder = board.put(program("code_places.c", compiler=f"{board.triple}-gcc"))
    group = f"flush_{uuid.uuid4().hex[:8]}"
    tracing, instance = "cd /sys/kernel/tracing", f"instances/{group}"
    try:
        started = board.shell(
            f"""set -e; {tracing}; mkdir {instance}
            echo 'p:{group}/write copy_to_user_page address={address}' >>kprobe_events
            echo '{flush.format(group=group)}' >>kprobe_events
            echo 1 >{instance}/events/{group}/enable"""
        )
        assert started.status == 0, started.messages
        places = sonde.record(*board.target, folder / "code_places").output.split()
    finally:
        log = board.shell(
            f"""{tracing}; cat {instance}/trace; rmdir {instance}; rm -r {folder}
            for event in write flush; do echo -:{group}/$event >>kprobe_events; done"""
        ).output

    flushed: set[int] = set()
    writing: dict[str, int] = {}
    for task, event, at in re.findall(
        r"-(\d+) +\[.* (write|flush): \(.*?\)(?: address=(\w+))?", log
    ):
        if event == "write":
            assert task not in writing, f"no flush followed the write at {writing[task]:#x}"
            writing[task] = int(at, 16)
        elif task in writing:
            flushed.add(writing.pop(task) // 4096)
    assert len(places) >= 3, "a function, its thunk and its stub"
    assert {int(place, 16) // 4096 for place in places} <= flushed


@slow
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("plt", ["", "-Wl,-z,now", "-fno-plt", "-Wl,-z,force-bti,-z,pac-plt"])
def test_arm64_imports_through_any_linkers_stubs(
    sonde: Sonde, boards: Boards, linker: str, plt: str
) -> None:
    if "bti" in plt and linker in ("gold", "mold"):
        pytest.skip(f"{linker} makes no such PLT")
    tool(f"ld.{linker}")
    board = boards("arm64")
    flags = ["--target=aarch64-linux-gnu", f"-fuse-ld={linker}", *plt.split()]
    built = program("code_places.c", *flags, "-Dnoipa=noinline", compiler="clang")
    folder = board.put(built)
    lines = sonde.record(*board.target, folder / built.name).output.split()
    board.run("rm", "-r", folder)
    assert sonde.tree().calls("main", "printf") == len(lines)
    assert sonde.tree().calls("main", "fopen") == 1
    called = {edge["callee"] for edge in sonde.json("graph", built)["edges"]}
    assert {"fopen", "fgets", "printf"} <= called


def test_arm64_graph_agrees_with_objdump(sonde: Sonde) -> None:
    """On a static program, so that the C library's switches and assembly are in it."""
    built = program("graph.c", "-static", compiler="aarch64-linux-gnu-gcc")
    listing = sonde.prepare("aarch64-linux-gnu-objdump", "--disassemble", built)
    graph = sonde.json("graph", built, "--all")
    sites = {int(str(site["address"]), 0) for edge in graph["edges"] for site in edge["sites"]}
    calls = re.findall(r"^ +(\w+):\s+\w+\s+bl\s+[1-9]", listing, re.M)
    assert len(calls) > 3000 and {int(address, 16) for address in calls} <= sites
