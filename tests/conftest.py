"""Options and fixtures of the tests that run the real command."""

import contextlib
import functools
import os
import shutil
import tempfile
from pathlib import Path
from typing import Callable, Iterator

import pytest

from e2e.harness import ROOT, Sonde, tool
from support import board, cache
from support.browser import Browser, launch
from support.privilege import AS_NOBODY, NOBODY


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--build", type=Path, default=ROOT / "build", help="the build to test")
    parser.addoption("--fuzzers", type=Path, default=ROOT / "build/fuzz/fuzzers")
    parser.addoption("--fuzz-seconds", type=int, default=60, help="for each fuzzer")


@pytest.fixture(scope="session", autouse=True)
def user_cache() -> Iterator[None]:
    with cache.fresh_user_cache():
        yield


@pytest.fixture(scope="session")
def build_folder(pytestconfig: pytest.Config) -> Path:
    return Path(pytestconfig.getoption("--build")).resolve()


@pytest.fixture(scope="session")
def binary(build_folder: Path) -> Path:
    path = build_folder / "bin/sonde"
    assert path.exists(), f"{path} is missing; run scripts/build"
    return path


@pytest.fixture
def sonde(binary: Path, tmp_path: Path) -> Sonde:
    return Sonde(binary, tmp_path)


@pytest.fixture
def unprivileged(binary: Path) -> Iterator[Sonde]:
    """Sonde run by an ordinary user, in a folder that this user can reach."""
    with tempfile.TemporaryDirectory(prefix="sonde-user-") as name:
        sonde = Sonde(Path(shutil.copy(binary, name)), Path(name))
        if os.geteuid() == 0:
            os.chown(name, NOBODY, NOBODY)
            sonde.wrapper = [*AS_NOBODY]
        yield sonde


@pytest.fixture(scope="session")
def boards() -> Iterator[Callable[[str], board.Board]]:
    """Gives the board of that name (see tests/board), booted at its first use."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def get(name: str) -> board.Board:
            if lack := board.lack(name):
                pytest.skip(f"needs {lack}")
            return stack.enter_context(board.booted(name))

        yield get


@pytest.fixture(scope="session")
def chromium() -> Iterator[Browser]:
    with launch(tool("chromium")) as running:
        yield running


@pytest.fixture
def browser(chromium: Browser) -> Browser:
    chromium.resize(1400, 860)
    return chromium
