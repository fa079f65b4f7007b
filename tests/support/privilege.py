"""What this machine allows, found without sonde, so that a fault of sonde's is never a skip."""

import ctypes
import functools
import os
import platform
import struct
import subprocess
from pathlib import Path

SYS_PERF_EVENT_OPEN = {"x86_64": 298, "i686": 336, "aarch64": 241}.get(platform.machine(), 364)
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


def succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


@functools.cache
def can_mount() -> bool:
    """Whether file systems can be mounted in a private namespace."""
    return os.geteuid() == 0 and succeeds("unshare", "--mount", "true")


@functools.cache
def can_run_in_real_time() -> bool:
    return succeeds("chrt", "--fifo", "5", "true")


def can_count(exclude_kernel: bool) -> bool:
    # A perf_event_attr of the first version, for a software clock.
    attributes = struct.pack("II32xQ16x", 1, 64, exclude_kernel << 5)
    descriptor = ctypes.CDLL(None).syscall(SYS_PERF_EVENT_OPEN, attributes, 0, -1, -1, 0)
    if descriptor >= 0:
        os.close(descriptor)
    return bool(descriptor >= 0)


def can_count_in_user_space(as_nobody: bool) -> bool:
    """Whether page faults and switches can be had."""
    setting = Path("/proc/sys/kernel/perf_event_paranoid")
    return can_count(True) and (not as_nobody or int(setting.read_text()) <= 2)


@functools.cache
def can_trace_kernel() -> bool:
    """Whether the system-call and kernel layers can be had."""
    mount = "mount -t tracefs none /sys/kernel/tracing; test -d /sys/kernel/tracing/events"
    return can_mount() and succeeds("unshare", "--mount", "sh", "-c", mount) and can_count(False)
