"""How the `lgss` process is set up and how it ends. A Python program decides these things for itself."""

import atexit
import contextlib
import gc
import logging
import os
import re
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path

import lgss_jax
from lgss_jax.cli.output import describe_error
from lgss_jax.errors import InputError, local_path
from lgss_jax.support.cache import cache_folder
from lgss_jax.support.progress import log

_CACHE = "JAX_COMPILATION_CACHE_DIR"
_PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
_RETRY_INTERRUPT_SECONDS = 0.05
_OBJECTS_A_COLLECTION = 100_000
_LOST_HOST = re.compile("Gloo|NCCL|Connection (reset|closed)")
_AFTER_FAILED_SAVE = "Event loop is closed"  # From each write that TensorStore still had under way.
_defaulted: set[str] = set()


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar swaps the stream to keep lines above itself.
        print(self.format(record), file=sys.stderr)


def set_up() -> None:
    log.handlers, log.propagate = [_StderrHandler()], False
    log.setLevel(logging.INFO)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    # Orbax's threads log a traceback for each array that fails to be written; we report the failure once.
    for library in ("absl", "asyncio"):
        logging.getLogger(library).disabled = True
    # A compilation cache that is full, read-only or damaged only costs time.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    sys.unraisablehook = _interrupt_again
    # Imports make a million objects that stay. Looking them over for garbage, again and again and once more
    # at the end, takes a fifth of a short command's time.
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    atexit.register(gc.freeze)
    defaults = {
        _CACHE: str(cache_folder() / "compiled"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        _PREALLOCATE: "false",  # JAX would take 75% of a GPU that an editor also works on.
    }
    _defaulted.update(defaults.keys() - os.environ.keys())
    os.environ.update({name: defaults[name] for name in _defaulted})


def _interrupt_again(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finaliser, or in JAX's hook on garbage collection."""
    if issubclass(unraisable.exc_type, KeyboardInterrupt):
        threading.Timer(_RETRY_INTERRUPT_SECONDS, os.kill, (os.getpid(), signal.SIGINT)).start()
    elif str(unraisable.exc_value) != _AFTER_FAILED_SAVE:
        sys.__unraisablehook__(unraisable)


def reserve_device_memory() -> None:
    """For training, which is spared fragmentation if JAX takes its memory at the start."""
    if _PREALLOCATE in _defaulted:
        os.environ.pop(_PREALLOCATE, None)


@contextlib.contextmanager
def joined_hosts(
    workdir: Path, distributed: bool, coordinator: str | None, processes: int | None, process_id: int | None
) -> Iterator[None]:
    """Joins the other hosts, if there are any. One that fails ends at once, which ends the others."""
    if not distributed and not coordinator:
        yield
        return
    if _CACHE in _defaulted:  # Only process 0 writes it, so it must lie where all can read it.
        os.environ[_CACHE] = str(local_path(workdir).resolve() / "compiled")
    lgss_jax.join_hosts(coordinator, processes, process_id)
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError | OSError):
            log.error(describe_error(error))
        elif _LOST_HOST.search(str(error)):
            log.error("Error: another host has stopped, and its log says why. Run the same command to resume")
        else:
            traceback.print_exc()
        # An ordinary exit would wait minutes at JAX's last barrier for hosts that are waiting for this one.
        os._exit(1)
