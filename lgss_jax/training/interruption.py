"""Stopping well when the user or the scheduler asks."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType

_KILLED_BY_SIGNAL = 128  # Shells report such an exit as this plus the signal's number.


@contextlib.contextmanager
def deferred_stop() -> Iterator[Callable[[], bool]]:
    """Holds SIGTERM and Ctrl-C back until the block ends, so that a checkpoint can be finished first.

    Yields a function that says whether either has come. A second Ctrl-C does not wait. Only the main thread
    gets signals, so elsewhere this does nothing.
    """
    received: list[int] = []

    def note(number: int, _: FrameType | None) -> None:
        if number == signal.SIGINT and received:
            raise KeyboardInterrupt
        received.append(number)

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                stack.callback(signal.signal, number, signal.signal(number, note) or signal.SIG_DFL)
        yield lambda: bool(received)
    if signal.SIGINT in received:
        raise KeyboardInterrupt
    if received:
        raise terminated()


def terminated() -> SystemExit:
    return SystemExit(_KILLED_BY_SIGNAL + signal.SIGTERM)
