"""Keeps compiled test programs between runs, and shares them between parallel jobs."""

import contextlib
import fcntl
import functools
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from support.process import Argument


class BuildError(Exception):
    pass


@functools.cache
def cache_folder() -> Path:
    folder = Path(tempfile.gettempdir(), f"sonde-tests-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise BuildError(f"{folder} belongs to another user")
    return folder


@contextlib.contextmanager
def fresh_user_cache() -> Iterator[None]:
    """Keeps the sonde that is tested away from the cache of the user who runs the tests."""
    with tempfile.TemporaryDirectory(prefix="sonde-cache-") as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        yield


@functools.cache
def version_of(compiler: Argument) -> bytes:
    return subprocess.run([compiler, "--version"], capture_output=True).stdout


def build(name: str, commands: Sequence[Sequence[Argument]], sources: Iterable[Path]) -> Path:
    """Returns a folder in which the commands have been run on these sources."""
    digest = hashlib.sha256(repr(commands).encode() + version_of(commands[0][0]))
    for source in sources:
        digest.update(source.read_bytes())
    folder = cache_folder() / f"{name}-{digest.hexdigest()[:16]}"
    folder.mkdir(exist_ok=True)
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".built").exists():
            for command in commands:
                result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
                if result.returncode != 0:
                    raise BuildError(result.stderr)
            (folder / ".built").touch()
    return folder
