"""Runs every *_fuzz.cpp under libFuzzer, from seeds that are made here."""

import shlex
import shutil
from pathlib import Path

import pytest

from e2e.harness import PROGRAMS, ROOT, Sonde, program
from support.process import execute

SOURCE = ROOT / "src"
CASES = ROOT / "tests/corpus/cases"
FUZZERS = [f"{p.relative_to(SOURCE).parts[0]}_{p.stem}" for p in sorted(SOURCE.rglob("*_fuzz.cpp"))]


def make_seeds(sonde: Sonde, folder: Path) -> None:
    """Every fuzzer gets all kinds, and keeps those that reach new code."""
    folder.mkdir()
    programs = [
        program("known.c", "-g0"),
        program("known.c", "-s", "-fno-plt"),
        program("busy.c", "-fuse-ld=lld", "-no-pie"),
        program("names.cpp", PROGRAMS / "namesake.cpp", "-g0", compiler="g++"),
        program("graph.c", "-g0", "-mbranch-protection=standard", compiler="aarch64-linux-gnu-gcc"),
        program("known.c", "-g0", "-fno-plt", compiler="i686-linux-gnu-gcc"),
        program(CASES / "arm_if_then.c", "-g0", compiler="arm-linux-gnueabihf-gcc"),
        program(CASES / "arm_relative.c", "-s", "-mthumb", compiler="arm-linux-gnueabi-gcc"),
        program(CASES / "arm_displaced_call.cpp", "-s", compiler="arm-linux-gnueabihf-g++"),
    ]
    for number, path in enumerate(programs):
        shutil.copy(path, folder / f"program-{number}")
    sonde.record("-o", folder / "trace-threads", program("known.c"))
    sonde.record("-o", folder / "trace-processes", program("lifecycle.c"))
    logged = shlex.join(["sh", "-c", 'shift; "$@" | tee link', "-"])
    for _ in range(2):  # The first fetches large files.
        sonde.record("--target=board", "--rsh", logged, "--keep-slow=read=1ms", program("known.c"))
    link = (sonde.folder / "link").read_bytes()
    (folder / "link").write_bytes(link[link.index(b"\n", link.index(b" ready ")) + 1 :])


@pytest.mark.parametrize("name", FUZZERS)
def test_fuzzer(sonde: Sonde, pytestconfig: pytest.Config, name: str) -> None:
    fuzzers = Path(pytestconfig.getoption("--fuzzers")).resolve()
    seconds = pytestconfig.getoption("--fuzz-seconds")
    make_seeds(sonde, sonde.folder / "seeds")
    limits = [f"-max_total_time={seconds}", "-timeout=20", "-malloc_limit_mb=1024"]
    command = [str(fuzzers / name), *limits, f"-artifact_prefix={fuzzers / name}-", "seeds"]
    outcome = execute(command, sonde.folder, seconds + 120)
    assert outcome.status == 0, outcome.messages[-6000:]
