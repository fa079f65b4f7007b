"""Traces that the tests of the page and of the exports share."""

from pathlib import Path

from e2e.harness import Sonde, program, tool

# It means something in HTML, in JSON, to a shell and in each export, and is not UTF-8.
AWKWARD = b"(1)</script><img/src=x/onerror=document.title=1>;\"\\'<!--\xff"
AWKWARD_SHOWN = AWKWARD.decode(errors="backslashreplace")


def record_shape(sonde: Sonde, *words: str | int) -> None:
    sonde.record(program("shapes.c"), *map(str, words))


def record_awkward_name(sonde: Sonde) -> None:
    name = AWKWARD.decode(errors="surrogateescape")
    copy = Path("<b>shapes")
    sonde.prepare(tool("objcopy"), f"--redefine-sym=renamed={name}", program("shapes.c"), copy)
    sonde.record(f"./{copy}", "names", "0", "</title><i>")
