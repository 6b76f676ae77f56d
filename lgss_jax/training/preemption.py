"""Stopping well when the scheduler asks."""

import contextlib
import signal
import threading
from collections.abc import Iterator

_stop = threading.Event()


@contextlib.contextmanager
def deferred_sigterm() -> Iterator[threading.Event]:
    """Holds SIGTERM back until the block ends, so that a checkpoint can be finished first.

    Only the main thread can catch it, but blocks in other threads see the same event.
    """
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            _stop.clear()
            previous = signal.signal(signal.SIGTERM, lambda *_: _stop.set())
            stack.callback(signal.signal, signal.SIGTERM, previous or signal.SIG_DFL)
        yield _stop
    if _stop.is_set():
        raise SystemExit(128 + signal.SIGTERM)
