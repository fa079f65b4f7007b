"""Static programs that are stripped. The corpus has more: tests/corpus/run --build static."""

import re
from pathlib import Path

import pytest

from corpus.builds import BUILDS
from e2e.harness import ROOT, Sonde, program

CASES = ROOT / "tests/corpus/cases"


def assert_timed(sonde: Sonde, binary: Path, *launcher: str) -> None:
    sonde.prepare("strip", binary, "-o", "stripped")
    sonde.record_unchanged(*launcher, "./stripped")
    assert "counted, but not timed" not in sonde.text("info")
    main = sonde.row("main", "--symbols", binary)
    assert main["calls"] == 1 and main["total_ns"] > 0


@pytest.mark.parametrize(
    "case, compiler, flags",
    [
        ("exception_destructors.cpp", "g++", ["-static"]),
        ("thread_cancel_async.cpp", "g++", ["-static-pie"]),
        ("exception_destructors.cpp", "clang++", BUILDS["clang-O2-llvm-unwind-static-pie"].flags),
    ],
)
def test_unwinders_pass_timed_calls(
    sonde: Sonde, case: str, compiler: str, flags: list[str]
) -> None:
    binary = program(CASES / case, "-std=gnu++20", "-pthread", *flags, compiler=compiler)
    assert_timed(sonde, binary, "env")


def test_code_that_leaves_no_spare_bytes(sonde: Sonde) -> None:
    def text_end(padding: int) -> tuple[Path, int]:
        source = sonde.folder / f"padding{padding}.s"
        source.write_text(
            f'.section .last,"ax"\n.fill {padding},1,0x90\n.section .note.GNU-stack\n'
        )
        binary = program("known.c", "-static", source)
        text = re.search(
            r"LOAD +\S+ (\S+) \S+ \S+ (\S+) R E", sonde.prepare("readelf", "-lW", binary)
        )
        assert text
        return binary, int(text[1], 16) + int(text[2], 16)

    binary, end = text_end(16 + -text_end(16)[1] % 4096 // 16 * 16)
    assert -end % 4096 < 16
    assert_timed(sonde, binary)
