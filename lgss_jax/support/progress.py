"""Progress bars and log lines, both on standard error."""

import contextlib
import errno
import logging
import sys
import threading
from collections.abc import Iterator
from typing import Protocol

log = logging.getLogger("lgss_jax")


def cause_of(error: Exception) -> str:
    """An error in a user's words: the file, and what went wrong."""
    if isinstance(error, OSError) and error.filename:
        advice = "; free some space and run the command again" if error.errno == errno.ENOSPC else ""
        return f"{error.filename}: {error.strerror}{advice}"
    return str(error)


class Advance(Protocol):
    def __call__(self, amount: float = 1, note: str = "") -> None: ...


@contextlib.contextmanager
def progress_bar(label: str, total: float | None, done: int = 0) -> Iterator[Advance]:
    """Yields `advance(amount=1, note="")`. The bar is drawn only in a terminal."""
    if not sys.stderr.isatty() or threading.current_thread() is not threading.main_thread():
        yield lambda amount=1, note="": None
        return
    from rich import console, progress

    columns = (*progress.Progress.get_default_columns()[1:], progress.TextColumn("{task.fields[note]}"))
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        *columns,
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(label.encode(errors="replace").decode(), total=total, completed=done, note="")
        yield lambda amount=1, note="": bar.update(task, advance=amount, note=note)
