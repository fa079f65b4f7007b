"""Sonde as it is installed: by CMake, from the packages, and from a fresh clone."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from e2e.harness import LOCAL_RSH, ROOT, Sonde, program, tool
from support import privilege
from support.terminal import shell_on_terminal

RUNTIMES = {"libc", "libm", "libstdc++", "libgcc_s"}


def recorders(prefix: Path) -> set[str]:
    return {path.name for path in prefix.glob("lib/sonde/recorder-*")}


def assert_works(prefix: Path, sonde: Sonde) -> None:
    """Where that is allowed, the source and the build are hidden meanwhile."""
    built = sonde.binary.parents[1]
    (sonde.folder / "sonde").symlink_to(prefix / "bin/sonde")
    installed = Sonde(sonde.folder / "sonde", sonde.folder)
    installed.env = {"PATH": os.defpath, "TMPDIR": str(sonde.folder), "HOME": str(sonde.folder)}
    if privilege.can_mount():
        hide = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && shift 2 && exec "$@"'
        installed.wrapper = ["unshare", "--mount", "sh", "-c", hide, "-", built, ROOT]
    busy = shutil.copy(program("busy.c"), sonde.folder)
    for where in ([], ["--target", "board", "--rsh", LOCAL_RSH]):
        assert "hot_loop" in installed.succeed(*where, busy, "1000").messages
        assert installed.calls("user")["leaf"] == 1000
    assert "<html" in installed.text("view", "-o", "-")
    assert list(prefix.glob("share/man/man1/sonde.1*"))


@pytest.fixture
def prefix(sonde: Sonde, build_folder: Path) -> Path:
    sonde.prepare("cmake", "--install", build_folder, "--prefix", sonde.folder / "first place")
    return (sonde.folder / "first place").rename(sonde.folder / "moved")


def test_cmake_install(sonde: Sonde, prefix: Path, build_folder: Path) -> None:
    assert recorders(prefix) == recorders(build_folder)
    assert_works(prefix, sonde)


def test_packages(sonde: Sonde, build_folder: Path) -> None:
    tool("dpkg-shlibdeps")
    deb, tarball = sonde.prepare(ROOT / "scripts/package", build_folder, "packages").splitlines()

    # A root of its own, which knows this machine's packages, so that dpkg checks the dependencies.
    root, database = sonde.folder / "root", sonde.folder / "dpkg"
    for folder in (root, database / "updates", database / "info"):
        folder.mkdir(parents=True)
    shutil.copy("/var/lib/dpkg/status", database)
    shutil.copy("/var/lib/dpkg/info/format", database / "info")
    dpkg = ["dpkg", f"--instdir={root}", f"--admindir={database}", "--log=/dev/null"]
    dpkg += ["--force-not-root", "--force-bad-path"]
    sonde.prepare(*dpkg, "--install", deb)
    depends = sonde.prepare("dpkg-deb", "--field", deb, "Depends")
    assert "libzydis" in depends and "-dev" not in depends
    assert (root / "usr/share/zsh/vendor-completions/_sonde").exists()
    assert recorders(root / "usr") == recorders(build_folder)
    assert_works(root / "usr", sonde)
    sonde.prepare(*dpkg, "--remove", "sonde")
    assert not list(root.glob("*"))

    (sonde.folder / "sonde").unlink()
    sonde.prepare("tar", "-xf", tarball)
    unpacked = sonde.folder / Path(tarball).name.removesuffix(".tar.gz")
    libraries = re.findall(r"(\S+)\.so\S* => (\S+)", sonde.prepare("ldd", unpacked / "bin/sonde"))
    assert {name for name, path in libraries if not path.startswith(str(unpacked))} == RUNTIMES
    assert recorders(unpacked) == recorders(build_folder)
    assert_works(unpacked, sonde)


@pytest.mark.slow
def test_fresh_clone(sonde: Sonde) -> None:
    if not (ROOT / ".git").exists():
        pytest.skip("needs the project's git repository")
    clone, prefix = sonde.folder / "clone", sonde.folder / "prefix"
    sonde.prepare(tool("git"), "clone", f"file://{ROOT}", clone)
    subprocess.run([clone / "scripts/build"], check=True, timeout=3600)
    sonde.prepare("cmake", "--install", clone / "build", "--prefix", prefix)
    shutil.rmtree(clone)
    assert_works(prefix, sonde)


def test_man_page(sonde: Sonde, prefix: Path) -> None:
    page = prefix / "share/man/man1/sonde.1"
    shown = sonde.untraced(tool("groff"), "-man", "-ww", "-Tutf8", "-P-cbou", page)
    assert (shown.status, shown.messages) == (0, "")
    for command in re.findall(r"^  (\w+)  +[A-Z]", sonde.text("--help"), re.M):
        section = shown.output.split(f"   sonde {command} [OPTIONS]")[1].split("[OPTIONS]")[0]
        for option in set(re.findall(r"--[a-z-]+", sonde.text(command, "--help"))) - {"--help"}:
            assert option in section, f"{command} {option}"


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion(sonde: Sonde, prefix: Path, shell: str) -> None:
    (sonde.folder / "a folder").mkdir()
    (sonde.folder / "before.sonde").touch()
    (sonde.folder / "player").touch(0o755)
    start, setup = {
        "bash": ("--norc", f"source {prefix}/share/bash-completion/completions/sonde"),
        "zsh": (
            "-f",
            f"fpath+=({prefix}/share/zsh/site-functions); autoload compinit; compinit -uD",
        ),
    }[shell]
    lines = {
        "rep\t--fu\t": "report --function",
        "help exp\t": "help export",
        "export --format ca\t": "export --format callgrind",
        "tree --by=th\t": "tree --by=thread",
        "flow --layer user,sy\t": "flow --layer user,syscall",
        "diff bef\t": "diff before.sonde",
        "info --symbols a\t": "info --symbols a folder",
        "--target root@board --keep\t": "--target root@board --keep-slow",
        "record -o out ./pla\t": "record -o out ./player",
        "record sha256s\t --keep\t": "record sha256sum --keep",  # That is the program's.
    }
    with shell_on_terminal([tool(shell), start, "-i"], sonde.folder, [prefix / "bin"]) as terminal:
        terminal.type(f"{setup}; echo set$?up\n", "set0up")
        for keys, completed in lines.items():
            # Ctrl-A goes to the start of the line.
            seen = terminal.type(f"sonde {keys}\x01echo is$((0)) \n", r"is0 sonde .*\r")
            assert seen.split("is0 sonde ")[-1].rstrip("/\r") == completed
