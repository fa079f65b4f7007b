"""What this machine allows, found without sonde, so that a fault of sonde's is never a skip."""

import ctypes
import functools
import os
import struct
import subprocess

SYS_PERF_EVENT_OPEN = 298  # On x86-64.


def succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


@functools.cache
def can_mount() -> bool:
    """Whether file systems can be mounted in a private namespace."""
    return os.geteuid() == 0 and succeeds("unshare", "--mount", "true")


@functools.cache
def can_run_in_real_time() -> bool:
    return succeeds("chrt", "--fifo", "5", "true")


def can_count_in_kernel() -> bool:
    # A perf_event_attr of the first version, for a software clock that does not exclude the kernel.
    attributes = struct.pack("II56x", 1, 64)
    descriptor = ctypes.CDLL(None).syscall(SYS_PERF_EVENT_OPEN, attributes, 0, -1, -1, 0)
    if descriptor >= 0:
        os.close(descriptor)
    return bool(descriptor >= 0)


@functools.cache
def can_trace_kernel() -> bool:
    """Whether the system-call and kernel layers can be had."""
    mount = "mount -t tracefs none /sys/kernel/tracing; test -d /sys/kernel/tracing/events"
    return (
        can_mount() and succeeds("unshare", "--mount", "sh", "-c", mount) and can_count_in_kernel()
    )
