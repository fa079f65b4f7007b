"""Calls through pointers into libraries, and programs with neither symbols nor unwind tables."""

from pathlib import Path

import pytest

from e2e.harness import Sonde, program, tool


@pytest.mark.parametrize(
    "options, calls",
    [
        ("", 7),
        ("--only getpagesize", 7),
        ("--layers library", 7),
        ("--inside libc", 7),
        ("--skip getpagesize", 0),
        ("--layers user", 0),
    ],
)
def test_pointer_into_library_follows_the_options(sonde: Sonde, options: str, calls: int) -> None:
    sonde.record_unchanged(program("pointers.c"), options=options.split())
    assert sonde.calls("library")["getpagesize"] == calls


def test_pointer_that_cannot_be_followed_is_named(sonde: Sonde) -> None:
    sonde.record(program("pointers.c"))
    assert "may be missing for gettimeofday" in " ".join(sonde.text("info").split())
    sonde.assert_whole()


def assert_found_when_stripped(sonde: Sonde, named: Path) -> dict[str, str]:
    """Records a stripped copy of pointers.c. Returns the real names, by those that sonde gives."""
    sonde.prepare(tool("strip"), "-o", "bare", named)
    symbols = [line.split() for line in sonde.prepare(tool("nm"), named).splitlines()]
    names = {f"bare+{int(each[0], 16):#x}": each[2] for each in symbols if len(each) == 3}
    sonde.record_unchanged("./bare")
    calls = {names[name]: count for name, count in sonde.calls("user").items()}
    expected = {"main": 1, "leaf": 8, "twice": 4, "plain": 3, "pick": 7}
    assert {name: calls.get(name) for name in expected} == expected
    return names


@pytest.mark.parametrize("build", ["gcc -O2", "gcc -Os", "gcc -O0", "clang -fno-pie -no-pie"])
def test_functions_are_found_without_symbols_or_unwind_tables(sonde: Sonde, build: str) -> None:
    compiler, *flags = build.split()
    named = program("pointers.c", "-fno-asynchronous-unwind-tables", *flags, compiler=compiler)
    names = assert_found_when_stripped(sonde, named)
    by_name = {name: address for address, name in names.items()}
    assert sonde.tree().calls(by_name["main"], by_name["twice"], by_name["leaf"]) == 8


def test_code_in_no_known_function_is_a_gap(sonde: Sonde) -> None:
    (sonde.folder / "blob.c").write_text(
        'asm(".text; .fill 4096, 1, 6"); int main(void) { return 0; }'
    )
    sonde.prepare(tool("gcc"), "-s", "blob.c", "-o", "blob")
    assert "of the code of blob are not traced" in " ".join(sonde.record("./blob").messages.split())


def test_units_of_ocaml_are_left_alone_however_their_labels_sort(sonde: Sonde) -> None:
    units = "".join(
        f".globl camlU{i}__code_begin, camlU{i}__code_end; .type camlU{i}__f, @function;"
        f"camlU{i}__code_begin: camlU{i}__f: .nops 8; ret; .size camlU{i}__f, 9;"
        f"camlU{i}__code_end:;"
        for i in range(40)
    )
    (sonde.folder / "units.c").write_text(f'asm(".text; {units}"); int main(void) {{ return 0; }}')
    sonde.prepare(tool("gcc"), "units.c", "-o", "units")
    sonde.record("./units")
    skipped = sonde.json("info")["functions"]["skipped"]
    assert sum("OCaml" in each["reason"] for each in skipped) == 40
