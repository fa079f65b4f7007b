"""Names and source lines, from wherever the debug data is."""

import lzma
import re
from pathlib import Path

import pytest

from e2e.harness import PROGRAMS, Sonde, program


def split(sonde: Sonde, original: Path, debug_file: str) -> None:
    """Leaves the program as `stripped`, and its symbols and debug data in `debug_file`."""
    (sonde.folder / debug_file).parent.mkdir(parents=True, exist_ok=True)
    sonde.prepare("objcopy", "--only-keep-debug", original, debug_file)
    sonde.prepare("objcopy", "--strip-all", original, "stripped")


def line_of(text: str, source: str) -> str:
    lines = (PROGRAMS / source).read_text().splitlines()
    return f"{source}:{next(n for n, line in enumerate(lines, 1) if text in line)}"


def test_stripped_program_is_traced_by_its_unwind_tables(sonde: Sonde) -> None:
    split(sonde, program("known.c"), "unused/known.debug")
    sonde.record_unchanged("./stripped")
    symbols = re.findall(r"^0*(\w+) T (\w+)", sonde.prepare("nm", program("known.c")), re.M)
    name = {symbol: f"stripped+0x{address}" for address, symbol in symbols}
    assert sonde.tree().calls(name["main"], name["outer"], name["inner"]) == 12
    sonde.assert_whole()


@pytest.mark.parametrize("debug_file", ["known.debug", ".debug/known.debug"])
def test_debug_link(sonde: Sonde, debug_file: str) -> None:
    split(sonde, program("known.c"), debug_file)
    sonde.prepare("objcopy", f"--add-gnu-debuglink={debug_file}", "stripped")
    sonde.record("./stripped")
    assert sonde.calls("user")["inner"] == 19
    assert line_of("void outer(", "known.c") in sonde.text("report", "--function", "outer")


@pytest.mark.parametrize("when", ["recording", "reading"])
@pytest.mark.parametrize("layout", ["copy", "build-id"])
def test_symbols_option(sonde: Sonde, when: str, layout: str) -> None:
    original = program("known.c", "-Wl,--build-id=0xabcdef0123456789")
    places = {"copy": "usr/bin/renamed", "build-id": ".build-id/ab/cdef0123456789.debug"}
    split(sonde, original, f"symbols/{places[layout]}")
    option = ["--symbols", "symbols"]
    sonde.record(*(option if when == "recording" else []), "./stripped")
    option = option if when == "reading" else []
    assert sonde.tree(*option).calls("main", "outer", "inner") == 12
    text = sonde.text("report", "--function", "outer", *option)
    assert line_of("void outer(", "known.c") in text


def test_mini_debug_info(sonde: Sonde) -> None:
    split(sonde, program("known.c"), "mini")
    sonde.prepare("objcopy", "--strip-debug", "mini")
    mini = sonde.folder / "mini"
    mini.write_bytes(lzma.compress(mini.read_bytes()))
    sonde.prepare("objcopy", "--add-section=.gnu_debugdata=mini", "stripped")
    mini.unlink()
    sonde.record("./stripped")
    assert sonde.tree().calls("main", "outer", "inner") == 12


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debug_file_that_does_not_match_is_refused(sonde: Sonde, build_id: str) -> None:
    flag = f"-Wl,--build-id={build_id}"
    split(sonde, program("known.c", flag), "known.debug")
    sonde.prepare("objcopy", "--add-gnu-debuglink=known.debug", "stripped")
    sonde.prepare("objcopy", "--only-keep-debug", program("known.c", flag, "-O1"), "known.debug")
    summary = sonde.record("./stripped").messages
    calls = sonde.calls("user")
    assert 19 in calls.values() and all(name.startswith("stripped+0x") for name in calls)
    assert "known.debug" in summary + sonde.text("info")


def test_source_lines_of_a_function_and_its_call_site(sonde: Sonde) -> None:
    sonde.record(program("known.c"))
    text = sonde.text("report", "--function", "save")
    assert line_of("void save(", "known.c") in text and line_of("  save(", "known.c") in text


def test_inlined_function_says_so(sonde: Sonde) -> None:
    sonde.record(program("known.c"))
    outcome = sonde.run("report", "--function", "scramble")
    assert re.search(r"(?s)inlined.*\binner\b", outcome.messages + outcome.output)


def test_cxx_names_clones_and_namesakes(sonde: Sonde) -> None:
    sonde.record(program("names.cpp", PROGRAMS / "namesake.cpp", compiler="g++"))
    calls = sonde.calls("user")
    assert not any(name.startswith("_Z") or "basic_string" in name for name in calls), calls
    helpers = {row["file"]: row["calls"] for row in sonde.rows() if row["name"] == "helper(int)"}
    assert helpers == {"names.cpp": 2, "namesake.cpp": 3}
    assert "helper(int) (namesake.cpp)" in sonde.text("report")
    for function, count in ("shapes::Circle::area", 1), ("scale", 4), ("measure", 1):
        tree = sonde.tree("--function", function)
        assert sum(node["calls"] for node in tree.nodes if function in node["name"]) == count
