"""The checks of layering and of the agent pass what is right and fail what is wrong."""

import subprocess
from pathlib import Path

import pytest

from checks import freestanding, layers, tidy
from e2e.harness import tool


def agent_violations(folder: Path, code: str, compiler: str = "gcc") -> str:
    agent = folder / "agent.elf"
    command = [
        tool(compiler),
        "-O2",
        "-shared",
        "-fPIC",
        "-nostdlib",
        "-fvisibility=hidden",
        "-xc",
        "-",
    ]
    subprocess.run([*command, "-o", agent], input=code, text=True, check=True)
    return "\n".join(freestanding.violations(agent))


def test_integer_code_is_freestanding(tmp_path: Path) -> None:
    assert agent_violations(tmp_path, "long n; long f(long x) { return n += x; }") == ""


@pytest.mark.parametrize(
    "code, complaint",
    [
        ("int puts(const char*); void f(char* s) { puts(s); }", "undefined symbol: puts"),
        ("int n; int* p = &n; int f(void) { return *p; }", "relocations"),
        ("__thread int n; int f(void) { return ++n; }", "thread-local"),
        ("double f(double x) { return x * x; }", "mulsd"),
        ("long double f(long double x) { return -x; }", "fchs"),
        ('void f(void) { __asm__("vzeroupper"); }', "vzeroupper"),
        ("int n = 1;", "no code"),
    ],
)
def test_agent_is_refused(tmp_path: Path, code: str, complaint: str) -> None:
    assert complaint in agent_violations(tmp_path, code)


@pytest.mark.parametrize("compiler", ["aarch64-linux-gnu-gcc", "arm-linux-gnueabihf-gcc"])
def test_floating_point_is_found_on_arm(tmp_path: Path, compiler: str) -> None:
    assert agent_violations(tmp_path, "long f(long x) { return x * x; }", compiler) == ""
    assert "mul" in agent_violations(tmp_path, "double f(double x) { return x * x; }", compiler)


def test_a_finding_in_a_joined_batch_names_its_file(tmp_path: Path) -> None:
    tool("clang-tidy")
    files = [tmp_path / "right.cpp", tmp_path / "wrong.cpp"]
    files[0].write_text("int f() { return 1; }\n")
    files[1].write_text("int g() {\n  int* p = nullptr;\n  return *p;\n}\n")
    found = tidy.findings(tidy.Batch(files, ()))
    assert "wrong.cpp:3:" in found and "NullDereference" in found and "right.cpp" not in found


@pytest.mark.parametrize(
    "source, header, allowed",
    [
        ("patch/a.cpp", "code/b.h", True),
        ("patch/a.cpp", "base/b.h", True),
        ("agent/x86_64/a.S", "abi/thunk.h", True),
        ("agent/a.cpp", "abi/plan.h", False),
        ("agent/a.cpp", "base/b.h", False),
        ("abi/a.h", "base/b.h", False),
        ("capture/a.cpp", "patch/b.h", False),
        ("cli/a.cpp", "agent/b.h", False),
        ("trace/a.cpp", "trace/../report/b.h", False),
        ("utils/a.cpp", "base/b.h", False),
    ],
)
def test_layering(tmp_path: Path, source: str, header: str, allowed: bool) -> None:
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f'#include <vector>\n#include "{header}"\n')
    assert len(list(layers.violations(tmp_path))) == (0 if allowed else 1)
