"""Where the probes see only part of what a program does, the tree is right or says it is not."""

import os
import signal

import pytest

from e2e.harness import Sonde, program, wait_until


@pytest.mark.parametrize("options", [["--only", "chosen_*"], ["--layers", "user"]])
def test_frames_close_where_untraced_code_lands(sonde: Sonde, options: list[str]) -> None:
    sonde.record(*options, program("landing.cpp", compiler="g++"))
    tree = sonde.tree()
    assert sonde.calls("user")["chosen_work()"] == 2 and not sonde.calls("library")
    for left in "chosen_throw()", "chosen_jump()":
        assert tree.calls("chosen_top()", left) == 1
        assert not [node for node in tree.below(left) if node["layer"] == "user"]


def test_a_stack_that_cannot_be_followed_is_named(sonde: Sonde) -> None:
    assert "wrong caller" in " ".join(sonde.record(program("copied_stack.c")).messages.split())
    assert sonde.calls("user")["suspend"] == 10


def test_sanitizer_sees_the_real_stacks(sonde: Sonde) -> None:
    source = sonde.folder / "leak.c"
    source.write_text(
        "#include <stdlib.h>\n"
        'const char* __lsan_default_suppressions(void) { return "leak:known_leak"; }\n'
        "void* allocate(void) { return malloc(10); }\n"
        "void known_leak(void) { for (int i = 0; i < 5; i++) allocate(); }\n"
        "int main(void) { known_leak(); }\n"
    )
    sonde.prepare("gcc", "-O0", "-fsanitize=address", source, "-o", "leak")
    assert "sanitizer" in sonde.record_unchanged("./leak").messages
    assert sonde.tree().calls("known_leak", "allocate") == 5


def is_stopped(pid: int) -> bool:
    with open(f"/proc/{pid}/status") as status:
        return "State:\tT" in status.read()


def test_program_that_is_continued_alone_takes_the_recorder_along(sonde: Sonde) -> None:
    # With job control on, the shell gives sonde a process group that may be stopped.
    sonde.wrapper = ["bash", "-c", 'set -m; "$@" & wait -f $!', "bash"]
    with sonde.start("record", "sh", "-c", "echo $$ $PPID; kill -TSTP $$; /bin/echo on") as shell:
        pid, recorder = map(int, sonde.await_text("stdout", r"(\d+) (\d+)\n").groups())
        try:
            wait_until(lambda: is_stopped(recorder), "the recorder has stopped")
            os.kill(pid, signal.SIGCONT)
            sonde.await_text("stderr", "Next: sonde report")
        except BaseException:
            os.killpg(recorder, signal.SIGKILL)
            raise
        assert (sonde.folder / "stdout").read_text().endswith("on\n")
        shell.wait(30)
