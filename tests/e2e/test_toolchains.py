"""What compilers, linkers and language runtimes other than the usual ones produce."""

import os
import re

import pytest

from e2e.harness import PROGRAMS, Sonde, program, tool
from support import cache, privilege


@pytest.mark.parametrize(
    "build",
    [
        "gcc -O3",
        "gcc -flto",
        "gcc -fuse-ld=bfd -Wl,-z,now",
        "gcc -fuse-ld=gold",
        "gcc -fuse-ld=lld",
        "gcc -fuse-ld=mold",
        "gcc -fuse-ld=mold -Wl,-z,now -fcf-protection",
        "gcc -fuse-ld=lld -Wl,-z,force-ibt -fcf-protection",
        "gcc -Wl,-z,noseparate-code -ffunction-sections -Wl,--gc-sections",
        "gcc -fpatchable-function-entry=5",
        "clang -O3 -flto -fuse-ld=lld",
        "clang -Oz -fno-pie -no-pie",
        "musl-gcc -Os",
    ],
)
def test_build(sonde: Sonde, build: str) -> None:
    compiler, *flags = build.split()
    sonde.record_unchanged(program("known.c", *flags, compiler=compiler))
    tree = sonde.tree()
    assert tree.calls("main", "outer", "inner") == 12
    assert tree.calls("main", "outer", "save", "fwrite") == 3
    assert tree.calls("worker", "inner") == 7
    sonde.assert_whole()


def test_rust_program_that_panics_and_catches_it(sonde: Sonde) -> None:
    sonde.env = {**os.environ, "RUST_BACKTRACE": "0"}
    assert "caught 5" in sonde.record_unchanged(program("panics.rs", compiler="rustc")).output
    tree = sonde.tree()
    assert tree.calls("panics::attempt", "panics::checked") == 10
    assert tree.calls("panics::attempt", "panics::recover") == 5
    assert tree.calls("panics::release") == 10
    assert not any(re.search(r"^_ZN|::h[0-9a-f]{16}", node["name"]) for node in tree.nodes)
    sonde.assert_whole(0.999)


@pytest.mark.parametrize("link", ["internal", "external"])
def test_go_program(sonde: Sonde, link: str) -> None:
    """Go moves its stacks, so no return may be redirected. Linked externally, it uses libc."""
    source = PROGRAMS / "goroutines.go"
    settings = ["env", f"GOCACHE={cache.cache_folder()}/go", "GOTOOLCHAIN=local"]
    build = [
        *settings,
        tool("go"),
        "build",
        f"-ldflags=-linkmode={link}",
        "-o",
        "main",
        str(source),
    ]
    outcome = sonde.record_unchanged(cache.build("go", [build], [source]) / "main")
    assert "recovered" in outcome.output and "Go" in outcome.messages
    assert sonde.calls("user")["main.descend"] in (0, 8 * 10001)
    if privilege.can_trace_kernel():
        assert sonde.calls("syscall")["write"] >= 1


def test_node(sonde: Sonde) -> None:
    outcome = sonde.record_unchanged(tool("node"), PROGRAMS / "hot.js")
    assert "caught" in outcome.output
    assert sum(sonde.calls("user").values()) + sum(sonde.calls("library").values()) > 100_000
    sonde.assert_whole(0.95)
    # V8 may copy its builtins elsewhere, patches and all, so those are skipped and listed.
    functions = sonde.json("info")["functions"]
    others = [each for each in functions["skipped"] if "V8's builtins" not in each["reason"]]
    assert len(others) <= 0.001 * functions["found"], others
