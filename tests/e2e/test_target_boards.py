"""--target on the emulated boards, through ssh."""

import re
import subprocess
from collections import Counter
from pathlib import Path
from typing import Callable

import pytest

from e2e.harness import LAYERS, ROOT, Sonde, jpeg_decoder, program, tool
from e2e.oracles import stem
from support.board import SCRIPT, Board

slow = pytest.mark.slow


def entries_under_qemu(sonde: Sonde, cpu: str, sysroot: Path, decoder: Path) -> Counter[str]:
    """How often each function's first instruction ran, by the log of an emulator."""
    symbols = sonde.prepare("readelf", "--wide", "--syms", decoder)
    names = {
        int(address, 16) & ~1: name
        for address, name in re.findall(r": (\w+) +[1-9]\w* FUNC +\w+ +\w+ +\d+ (\S+)", symbols)
    }
    ranges = ",".join(f"{address:#x}+1" for address in names)
    log = ["-d", "exec,nochain", "-dfilter", ranges, "-D", "qemu.log"]
    emulator = [tool(f"qemu-{cpu}"), "-L", str(sysroot), "-E", "JSIMD_FORCENONE=1"]
    sonde.prepare(*emulator, *log, decoder, jpeg_decoder()[1], "expected.ppm")
    ran = re.findall(r"\[\w+/(\w+)/", (sonde.folder / "qemu.log").read_text())
    counts = Counter(stem(names[int(address, 16)]) for address in ran)
    del counts["check_cpuinfo"], counts["check_feature"]  # They read the machine's /proc/cpuinfo.
    return counts


@pytest.mark.parametrize(
    "name, cpu", [("arm64", "aarch64"), pytest.param("armel", "arm", marks=slow)]
)
def test_stripped_jpeg_decoder(
    sonde: Sonde, boards: Callable[[str], Board], name: str, cpu: str
) -> None:
    board = boards(name)
    packages = ["libc6-dev", "libjpeg-dev"]
    sysroot = Path(subprocess.check_output([SCRIPT, "sysroot", name, *packages], text=True).strip())
    flags = [f"--sysroot={sysroot}", "-no-pie", "-l:libjpeg.a"]
    decoder = program(ROOT / "examples/jpeg/decode.c", *flags, compiler=f"{board.triple}-gcc")
    expected = entries_under_qemu(sonde, cpu, sysroot, decoder)

    sonde.prepare(f"{board.triple}-strip", decoder, "-o", "decode")
    folder = board.put(sonde.folder / "decode", Path(jpeg_decoder()[1]))
    command = [folder / "decode", folder / "image.jpg", folder / "image.ppm"]
    sonde.record(*board.target, "--symbols", decoder.parent, "env", "JSIMD_FORCENONE=1", *command)
    image = board.shell(f"cat {folder}/image.ppm; rm -r {folder}").stdout
    assert image == (sonde.folder / "expected.ppm").read_bytes()

    assert all(sonde.calls(layer) for layer in LAYERS)
    counts: Counter[str] = Counter()
    for function, calls in sonde.calls("user").items():
        counts[stem(function)] += calls
    assert len(expected) > 60 and {each: counts[each] for each in expected} == dict(expected)
    tree = sonde.tree()
    assert tree.calls("fwrite", "write") > 0 and tree.below("write")
    assert any(edge["static"] and edge["calls"] for edge in sonde.json("graph")["edges"])


@pytest.mark.parametrize("name", ["armhf", pytest.param("i386", marks=slow)])
def test_doctor(sonde: Sonde, boards: Callable[[str], Board], name: str) -> None:
    layers = sonde.json("doctor", *boards(name).target)["layers"]
    assert all(layers[layer]["available"] for layer in LAYERS)
