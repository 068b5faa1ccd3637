"""Asks the kernel to run a thread soon after it wakes."""

import ctypes
import os
import platform
from struct import Struct

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # older C libraries have no wrapper for it
# size, policy, flags, nice, priority, runtime, deadline, period
_ATTRIBUTES = Struct("=IIQiIQQQ")
_NOT_FOR_CHILDREN = 0x01
_SLICE_NANOSECONDS = 200_000


def prefer_short_turns() -> None:
    """Gives the calling thread no more CPU, but lets it in ahead of longer work on the same core.

    Without it a query may wait out the whole turn of the list compiler or the log's writer, which is some
    milliseconds. It needs no privilege. Kernels before 6.12 ignore it, and a sandbox may refuse it.
    """
    number = _SCHED_SETATTR.get(platform.machine())
    if number and ctypes.sizeof(ctypes.c_void_p) == 8 and os.sched_getscheduler(0) == os.SCHED_OTHER:
        nice = os.getpriority(os.PRIO_PROCESS, 0)
        attributes = _ATTRIBUTES.pack(
            _ATTRIBUTES.size, os.SCHED_OTHER, _NOT_FOR_CHILDREN, nice, 0, _SLICE_NANOSECONDS, 0, 0
        )
        ctypes.CDLL(None).syscall(ctypes.c_long(number), ctypes.c_long(0), attributes, ctypes.c_long(0))
