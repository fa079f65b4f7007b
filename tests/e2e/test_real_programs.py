"""The distribution's own programs give the same results, with no function left out."""

import os
import random
from pathlib import Path

import pytest

from e2e.harness import PROGRAMS, Sonde, program, tool

COVERAGE = 0.999


def assert_traced(sonde: Sonde, at_least: int, layer: str = "user") -> None:
    sonde.assert_whole(COVERAGE)
    assert sum(sonde.calls(layer).values()) >= at_least


def test_git(sonde: Sonde) -> None:
    sonde.env = {"PATH": "/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1", "HOME": str(sonde.folder)}
    for role in "AUTHOR", "COMMITTER":
        identity = {"NAME": "A Tester", "EMAIL": "a@example.org", "DATE": "2020-01-01T00:00Z"}
        sonde.env = {**sonde.env, **{f"GIT_{role}_{key}": identity[key] for key in identity}}
    script = """rm -rf repo && git init -q repo && cd repo && seq 1000 >numbers && git add . &&
                git commit -qm First && git log --stat"""
    tool("git")
    assert "1000 insertions" in sonde.record_unchanged("sh", "-c", script).output
    assert_traced(sonde, 10_000)


def test_python(sonde: Sonde) -> None:
    script = """if True:
        import decimal, json, subprocess, threading
        thread = threading.Thread(target=lambda: print(decimal.Decimal(2).sqrt()))
        thread.start(), thread.join()
        try: json.loads("{")
        except ValueError as error: print(error)
        print(subprocess.check_output(["echo", "child"]))"""
    assert "1.41421" in sonde.record_unchanged(tool("python3"), "-c", script).output
    assert_traced(sonde, 100_000)


def test_perl(sonde: Sonde) -> None:
    script = r"""use List::Util 'sum'; my %h; $h{$_ % 97}++ for 1 .. 20000;
                 eval { die "oops\n" }; print $@, sum(values %h), `echo child`"""
    assert "20000" in sonde.record_unchanged(tool("perl"), "-e", script).output
    assert_traced(sonde, 100_000)


def test_sqlite_inside(sonde: Sonde) -> None:
    query = "create table t as select value x from generate_series(1, 5000); select sum(x) from t;"
    command = [tool("sqlite3"), ":memory:", query]
    outcome = sonde.record_unchanged(*command, options=["--inside", "libsqlite3"])
    assert outcome.output == "12502500\n"
    assert_traced(sonde, 50_000, "library")
    assert sonde.tree().below("sqlite3_step")


def test_xz_with_threads(sonde: Sonde) -> None:
    (sonde.folder / "data").write_text(random.Random(1).randbytes(300_000).hex())
    command = [tool("xz"), "-T2", "-1", "--block-size=64KiB", "--stdout", "data"]
    assert sonde.record_unchanged(*command, options=["--inside", "liblzma"]).status == 0
    assert_traced(sonde, 100_000, "library")
    assert len({row["tid"] for row in sonde.rows("--by", "thread")}) == 3


def test_gdb(sonde: Sonde) -> None:
    """An error in a command is a C++ exception."""
    commands = ["print no_such_name", "info line outer", "print 6 * 7"]
    options = [word for command in commands for word in ("-ex", command)]
    outcome = sonde.record_unchanged(tool("gdb"), "-nx", "-batch", *options, program("known.c"))
    assert "= 42" in outcome.output
    assert_traced(sonde, 100_000)


@pytest.mark.slow
def test_gdb_runs_a_program(sonde: Sonde) -> None:
    commands = ["break save", "run", "backtrace", "delete", "continue"]
    options = [word for command in commands for word in ("-ex", command)]
    output = sonde.record(tool("gdb"), "-nx", "-batch", *options, program("known.c")).output
    assert " in outer " in output and "exited normally" in output


@pytest.mark.parametrize(
    "source", ["namesake.cpp", pytest.param("names.cpp", marks=pytest.mark.slow)]
)
def test_gxx(sonde: Sonde, source: str) -> None:
    script = '"$0" -O2 -c "$1" -o out.o && cksum out.o && rm out.o'
    assert sonde.record_unchanged("sh", "-c", script, tool("g++"), PROGRAMS / source).status == 0
    assert_traced(sonde, 1_000_000)


def test_make(sonde: Sonde) -> None:
    rules = "all: 1.n 2.n 3.n 4.n\n\t@cat $^ | cksum\n%.n:\n\t@seq $*000 >$@\n"
    (sonde.folder / "Makefile").write_text(rules)
    sonde.env = {"PATH": os.environ["PATH"]}
    assert sonde.record_unchanged(tool("make"), "-j2", "--always-make").status == 0
    assert_traced(sonde, 1000)


def test_busybox(sonde: Sonde) -> None:
    script = "busybox seq 100 | busybox sort -r | busybox awk '{ sum += $1 } END { print sum }'"
    outcome = sonde.record_unchanged(tool("busybox"), "sh", "-c", script)
    assert outcome.output == "5050\n"
    # Debian's build has neither symbols nor unwind tables. Its functions may not go missing unsaid.
    assert sum(sonde.calls("user").values()) >= 1000 or "unwind" in outcome.messages


@pytest.mark.parametrize(
    "component",
    ["calls"]
    + [
        pytest.param(name, marks=pytest.mark.slow)
        for name in sorted(
            {path.parent.name for path in PROGRAMS.parents[2].glob("src/*/*_test.cpp")}
        )
        if name != "calls"
    ],
)
def test_own_unit_tests(sonde: Sonde, build_folder: Path, component: str) -> None:
    tests = build_folder / f"tests/{component}_test"
    if not tests.exists():
        pytest.skip("needs a build with SONDE_TESTS")
    sonde.env = {**os.environ, "RC_PARAMS": "seed=1"}
    # That one compares the system calls of two children, and would count the agent's waits too.
    chosen = "--gtest_filter=-SessionTest.CountsEveryLostEvent"
    assert "[  PASSED  ]" in sonde.record(tests, chosen).output
    assert_traced(sonde, 1000)
