"""Plans are kept between recordings, and serve only the file and options they were made for."""

import os
import shutil
from pathlib import Path
from typing import Any

import pytest

from e2e.harness import LOCAL_RSH, Sonde, needs_mount, tool
from support.privilege import NOBODY
from support.process import Argument

# Large enough to be worth keeping.
SOURCE = """
char ballast[100000] = {1};
__attribute__((noipa)) int first(int x) { return x + 40; }
__attribute__((noipa)) int second(int x) { return first(x) * 2; }
int main(void) { return second(0) - 80; }
"""
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="other users' files need root")


class Rig:
    def __init__(self, sonde: Sonde):
        self.sonde = sonde
        self.home = sonde.folder / "home"
        self.home.mkdir()
        self.plans = self.home / ".cache/sonde/plans"
        self.app = sonde.folder / "app"
        sonde.env = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
        (sonde.folder / "app.c").write_text(SOURCE)
        sonde.prepare(tool("gcc"), "-O2", "-Wl,--build-id", "app.c", "-o", "app")

    def record(self, *options: Argument) -> dict[str, int]:
        """The calls of each function. Without the kernel layer, the notes do not vary."""
        self.sonde.record_unchanged(self.app, options=["--layers=user,library,syscall", *options])
        rows = self.sonde.json("report", "--layer", "user")["rows"]
        return {row["name"]: row["calls"] for row in rows}

    def told(self) -> Any:
        info = self.sonde.json("info")
        return info["functions"], info["notes"]

    def entries(self) -> dict[str, int]:
        """One that is written again has another inode."""
        return {path.name: path.stat().st_ino for path in self.plans.iterdir()}


@pytest.fixture
def rig(sonde: Sonde) -> Rig:
    return Rig(sonde)


@pytest.mark.parametrize("options", [[], ["--target=x", "--rsh", LOCAL_RSH, "--target-dir=."]])
def test_a_second_recording_uses_the_plans_and_tells_the_same(rig: Rig, options: list[str]) -> None:
    if options and not list(rig.sonde.binary.parents[1].glob("lib/sonde/*")):
        pytest.skip("needs a recorder for boards")
    options = [*options, "--only=first", "--only=secnod"]
    assert rig.record(*options) == {"first": 1}
    told, entries = rig.told(), rig.entries()
    assert entries and "did you mean --only second" in str(told)
    for name in entries:
        os.utime(rig.plans / name, (1, 1))
    assert rig.record(*options) == {"first": 1}
    assert (rig.told(), rig.entries()) == (told, entries)
    assert all((rig.plans / name).stat().st_mtime > 1 for name in entries)


def test_a_file_changed_in_place_is_planned_again(rig: Rig) -> None:
    rig.record()
    before = rig.app.stat()
    code = rig.app.read_bytes()
    add_40 = bytes.fromhex("8d4728c3")  # lea 40(%rdi), %eax; ret
    changed = code.replace(add_40, bytes.fromhex("8d4729c3")).replace(b"second", b"other_")
    with open(rig.app, "r+b") as file:
        file.write(changed)
    os.utime(rig.app, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert rig.record()["other_"] == 1


def test_options_and_debug_files_have_plans_of_their_own(rig: Rig) -> None:
    shutil.copy(rig.app, rig.sonde.folder / "full")
    rig.sonde.prepare(tool("strip"), "app")
    assert "first" not in rig.record()
    assert rig.record("--symbols=full")["first"] == 1
    assert "first" not in rig.record("--symbols=full", "--skip=first")
    rig.sonde.prepare(tool("objcopy"), "--redefine-sym=first=renamed", "full")
    assert rig.record("--symbols=full")["renamed"] == 1


def test_another_build_of_sonde_shares_no_plan(rig: Rig) -> None:
    rig.record()
    count = len(rig.entries())
    rig.sonde.binary = Path(shutil.copy(rig.sonde.binary, rig.sonde.folder))
    with open(rig.sonde.binary, "ab") as file:
        file.write(b"\0")
    rig.record()
    assert len(rig.entries()) == 2 * count


def test_damaged_entries_are_replaced(rig: Rig) -> None:
    calls = rig.record()
    sound = {path: path.read_bytes() for path in rig.plans.iterdir()}
    others = [*list(sound.values())[1:], next(iter(sound.values()))]
    damaged = [
        [b"" for _ in sound],
        [each[: len(each) // 2] for each in sound.values()],
        [each[:999] + bytes([each[999] ^ 1]) + each[1000:] for each in sound.values()],
        others,
    ]
    for contents in damaged:
        for path, content in zip(sound, contents):
            path.write_bytes(content)
        assert rig.record() == calls
        assert {path: path.read_bytes() for path in sound} == sound


def test_concurrent_recorders_agree(rig: Rig) -> None:
    script = 'for n in 1 2 3 4; do "$0" record --layers=user -o $n.sonde ./app & done; wait'
    rig.sonde.prepare("sh", "-c", script, rig.sonde.binary)
    for n in range(1, 5):
        rows = rig.sonde.json("report", f"{n}.sonde")["rows"]
        assert [row["calls"] for row in rows if row["name"] == "first"] == [1]
    assert not [name for name in rig.entries() if "." in name]


def test_the_least_used_entries_make_room(rig: Rig) -> None:
    rig.plans.mkdir(0o700, parents=True)
    for age, name in enumerate(["older", "old"]):
        with open(rig.plans / name, "wb") as file:
            file.truncate(128 << 20)
        os.utime(rig.plans / name, (age, age))
    rig.record()
    assert {"older", "old"} & set(rig.entries()) == {"old"}


def test_no_home_is_made_and_no_open_folder_used(rig: Rig) -> None:
    rig.home.rmdir()
    assert rig.record()["first"] == 1 and not rig.home.exists()
    rig.plans.mkdir(parents=True)
    rig.plans.chmod(0o777)
    assert rig.record()["first"] == 1 and not rig.entries()


@needs_mount
@pytest.mark.parametrize("mount", ["ro", "size=4k"])
def test_a_home_without_room_does_no_harm(rig: Rig, mount: str) -> None:
    script = f'mount -t tmpfs -o {mount},mode=700 none home && exec "$@"'
    rig.sonde.wrapper = ["unshare", "--mount", "sh", "-c", script, "-"]
    assert rig.record()["first"] == 1


@needs_root
def test_root_trusts_and_writes_nothing_of_another_user(rig: Rig) -> None:
    os.chown(rig.home, NOBODY, NOBODY)
    assert rig.record()["first"] == 1 and not list(rig.home.iterdir())
    os.chown(rig.home, 0, 0)
    rig.record()
    for path in rig.plans.iterdir():
        os.chown(path, NOBODY, NOBODY)
    rig.record()
    assert {path.stat().st_uid for path in rig.plans.iterdir()} == {0}
