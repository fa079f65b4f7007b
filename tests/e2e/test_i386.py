"""32-bit programs under this machine's 64-bit kernel."""

import platform
from pathlib import Path

import pytest

from e2e.harness import Sonde, needs_kernel, program
from e2e.test_attach import HOOK_BYTES, attached, running
from e2e.test_graph import edge, possible_targets
from e2e.test_planning import assert_found_when_stripped

PT_GNU_STACK = 0x6474E551

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or not Path("/lib/ld-linux.so.2").exists(),
    reason="needs an x86-64 machine with a 32-bit C library",
)


def narrow(source: str, build: str = "gcc") -> Path:
    compiler, *flags = build.split()
    if compiler == "clang":
        return program(source, "--target=i686-linux-gnu", *flags, compiler=compiler)
    return program(source, *flags, compiler=f"i686-linux-gnu-{compiler}")


@needs_kernel
def test_program_without_libraries(sonde: Sonde) -> None:
    assert sonde.record_unchanged(narrow("i386.S", "gcc -nostdlib -static")).output == "hello\n"
    # Its call number 4 is write; in the x86-64 table that would be stat.
    assert sonde.tree().calls("greet", "write") == 1


def test_programs_of_both_widths_run_each_other(sonde: Sonde) -> None:
    source = sonde.folder / "chain.c"
    source.write_text(
        """#include <unistd.h>
        #include <sys/wait.h>
        __attribute__((noipa)) int WIDTH(void) { return fork(); }
        int main(int count, char** words) {
          int status = 0;
          if (WIDTH() == 0) return count > 1 ? execv(words[1], words + 1) : 0;
          return wait(&status) < 0 || status != 0;
        }"""
    )
    wide, small = program(source, "-DWIDTH=wide"), narrow(str(source), "gcc -DWIDTH=small")
    sonde.record(wide, small, small, wide, small)
    calls = sonde.calls("user")
    assert (calls["wide"], calls["small"], sonde.calls("library")["fork"]) == (2, 3, 5)
    sonde.assert_whole()


@pytest.mark.parametrize(
    "build",
    [
        "native",
        "gcc",
        "gcc -fno-plt",
        "clang -fno-pie -no-pie",
        "gcc -DPOPS",
    ],
)
def test_every_instruction_of_a_probe_unwinds(sonde: Sonde, build: str) -> None:
    flags = "-fno-builtin -Wno-unknown-attributes -fno-inline"
    stepped = (
        program("stepped.c", "-DPOPS", *flags.split())
        if build == "native"
        else narrow("stepped.c", f"{build} {flags}")
    )
    islands_in_padding = 1 if build.startswith("clang") else 0
    # With each step recorded, as a call or a signal, no probe claims its slot at the first try.
    for options in ("--layers user,library --skip watch_*", ""):
        astray = sonde.record(*options.split(), "--skip", "_Unwind_*", stepped).output
        assert int(astray) <= islands_in_padding
        assert sonde.tree().calls("work", "at_once", "jumper", "leaf") == 2
    assert sonde.tree().calls("madvise", "madvise") == 2


@pytest.mark.parametrize("build", ["native", "gcc"])
def test_probes_take_little_stack(sonde: Sonde, build: str) -> None:
    source, eager = "stack_use.c", "-Wl,-z,now"  # Lazy binding takes more than any probe.
    built = program(source, eager) if build == "native" else narrow(source, f"{build} {eager}")
    new_sites, system_calls, full_ring = map(int, sonde.record(built).output.split())
    assert 256 < full_ring < 480 and new_sites < 1024 and system_calls < 1536


def test_executable_data_is_not_taken_for_a_jit(unprivileged: Sonde) -> None:
    """Without PT_GNU_STACK, all that is readable is executable, as always on ARMv5."""
    built = narrow("server.c", "gcc -pthread").read_bytes()
    binary = unprivileged.folder / "server"
    binary.write_bytes(built.replace(PT_GNU_STACK.to_bytes(4, "little"), bytes(4), 1))
    binary.chmod(0o755)
    with running(unprivileged, binary, "1") as process:
        assert int(Path(f"/proc/{process.pid}/personality").read_text(), 16) != 0
        with attached(unprivileged, process.pid):
            process.ask("w")
        process.assert_unharmed(HOOK_BYTES)
    assert unprivileged.tree().calls("job", "step") > 0
    assert "may be missing" not in unprivileged.text("info")
    unprivileged.run("record", binary, "1", stdin=b"w0")
    assert unprivileged.tree().calls("job", "step") > 0
    assert "may be missing" not in unprivileged.text("info")


@pytest.mark.parametrize(
    "build", ["gcc", "gcc -fno-plt", "gcc -fno-pie -no-pie", "gcc -static", "clang -fuse-ld=mold"]
)
def test_static_graph(sonde: Sonde, build: str) -> None:
    graph = sonde.json("graph", narrow("graph.c", build))
    assert len(edge(graph, "pure", "leaf")["sites"]) == 2
    assert edge(graph, "speak", "write") and edge(graph, "write", "write")["layer"] == "syscall"
    assert edge(graph, "ask", "getppid")["layer"] == "syscall"
    assert {"first", "second"} <= possible_targets(graph, "dispatch")
    assert "leaf" not in possible_targets(graph, "dispatch")
    assert not [each for each in graph["edges"] if "pc_thunk" in each["callee"]]


def test_vtable_slots(sonde: Sonde) -> None:
    graph = sonde.json("graph", narrow("graph.cpp", "g++"))
    targets = possible_targets(graph, "measure(Shape const&)")
    assert {"Square::area() const", "Triangle::area() const"} <= targets
    assert "Square::sides() const" not in targets


@pytest.mark.parametrize("build", ["gcc", "gcc -O0", "clang -fno-pie -no-pie"])
def test_functions_are_found_without_symbols_or_unwind_tables(sonde: Sonde, build: str) -> None:
    named = narrow("pointers.c", f"{build} -fno-asynchronous-unwind-tables")
    assert_found_when_stripped(sonde, named)
    assert sonde.calls("library")["getpagesize"] == 7
