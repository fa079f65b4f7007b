"""Every count equals that of an independent tool."""

import os
from typing import Sequence

import pytest

from e2e import oracles
from e2e.harness import PROGRAMS, ROOT, Sonde, jpeg_decoder, needs_kernel, program
from support.process import Argument


def assert_equals_callgrind(sonde: Sonde, command: Sequence[Argument], functions: int) -> None:
    symbols, expected = oracles.callgrind(sonde, command)
    assert len(expected.user) >= functions and len(expected.library) >= 5
    sonde.record_unchanged(*command)
    sonde.assert_whole()
    assert dict(symbols.by_function(sonde.calls("user"))) == dict(expected.user)
    assert dict(sonde.calls("library")) == dict(expected.library)


# Valgrind's CPU lacks some features, so libjpeg is told which code to use.
@pytest.mark.parametrize("simd", ["JSIMD_FORCENONE", "JSIMD_FORCESSE2"])
def test_jpeg_calls_equal_callgrind(sonde: Sonde, simd: str) -> None:
    sonde.env = {**os.environ, simd: "1"}
    assert_equals_callgrind(sonde, jpeg_decoder(), functions=60)


@pytest.mark.parametrize("name, library", [("sqlite", "libsqlite3.a"), ("lua", "liblua5.4.a")])
def test_workload_calls_equal_callgrind(sonde: Sonde, name: str, library: str) -> None:
    wraps = "-Wl,--wrap=main,--wrap=time,--wrap=clock"
    if name == "lua":
        wraps += ",--wrap=realloc,--wrap=free"
    source = ROOT / f"bench/workloads/{name}.c"
    binary = program(source, PROGRAMS / "repeatable.c", wraps, "-no-pie", f"-l:{library}", "-lm")
    assert_equals_callgrind(sonde, [binary, "0.02"], functions=200)


@pytest.mark.parametrize("source", ["probes", pytest.param("tracepoints", marks=needs_kernel)])
def test_jpeg_system_calls_equal_strace(sonde: Sonde, source: str) -> None:
    expected = oracles.strace(sonde, jpeg_decoder())
    image = (sonde.folder / "image.ppm").read_bytes()
    (sonde.folder / "image.ppm").unlink()
    sonde.record("--syscalls", source, *jpeg_decoder())
    assert expected["write"] >= 768
    assert dict(sonde.calls("syscall")) == dict(expected)
    assert (sonde.folder / "image.ppm").read_bytes() == image


def test_system_calls_equal_strace_where_the_tracer_has_work_to_do(sonde: Sonde) -> None:
    command = [program("lifecycle.c")]
    expected = oracles.strace(sonde, command)
    sonde.record_unchanged(*command)
    assert expected["execve"] == 2
    assert dict(sonde.calls("syscall")) == dict(expected)


@needs_kernel
def test_jpeg_rows_flow_into_the_kernel(sonde: Sonde) -> None:
    sonde.record(*jpeg_decoder())
    tree = sonde.tree()
    assert tree.calls("main", "put_pixel_rows", "fwrite") == 768
    assert tree.calls("main", "put_pixel_rows", "fwrite", "write") >= 768
    assert "page_alloc" in {node["name"] for node in tree.below("write")}
    flow = sonde.text("flow", "--function", "put_pixel_rows", "--call", "6")
    assert "write(" in flow and "image.ppm" in flow
