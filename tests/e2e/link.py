"""Stands for ssh, with this machine as the board and a link that has flaws.

usage: link.py BYTES-PER-SECOND HOST COMMAND...

The rate is towards the host. Once a file named `cut`, `freeze` or `garble` exists, the link closes,
falls silent, or carries stray text. The files `sent` and `received` log what it carries.
"""

import os
import select
import subprocess
import sys
import time


def copy(source: int, sink: int, rate: float, log: str) -> None:
    with open(log, "ab", buffering=0) as file:
        while not os.path.exists("cut"):
            if os.path.exists("freeze"):
                time.sleep(0.01)
            elif select.select([source], [], [], 0.01)[0]:
                if not (data := os.read(source, 4096)):
                    break
                file.write(data)
                os.write(sink, b"Broadcast message\n" if os.path.exists("garble") else data)
                time.sleep(len(data) / rate)
    os.close(sink)


if __name__ == "__main__":
    # In a session of its own, so that nothing but the link's loss can end it.
    pipe = subprocess.PIPE
    board = subprocess.Popen(sys.argv[3:], stdin=pipe, stdout=pipe, start_new_session=True)
    assert board.stdin and board.stdout
    up = (0, os.dup(board.stdin.fileno()), float("inf"), "sent")
    board.stdin.close()
    if os.fork() == 0:  # This holds the board's ends for as long as the link is frozen.
        os.setsid()
        os.close(1)
        copy(*up)
        os._exit(0)
    os.close(up[1])
    copy(board.stdout.fileno(), 1, float(sys.argv[1]), "received")
