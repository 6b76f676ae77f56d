"""Undoing the real-time priority that the AV1 encoder takes.

Opened by root on Linux, as in most containers, SVT-AV1 gives it to its own threads and to the one that opened
it. Every thread and process started later inherits it, and they starve the rest of the machine.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def priority_kept() -> Iterator[None]:
    """Afterwards this thread, and any started meanwhile, are scheduled as this one was before."""
    if sys.platform != "linux":
        yield
        return
    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    others = _threads() - {threading.get_native_id()}
    try:
        yield
    finally:
        if os.sched_getscheduler(0) != policy:
            for thread in _threads() - others:
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setscheduler(thread, policy, priority)


def _threads() -> set[int]:
    return {int(path.name) for path in Path("/proc/self/task").iterdir()}
