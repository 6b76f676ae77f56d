"""A run's folder: who may use it, and the record of what ran there."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from lgss_jax.config import flatten
from lgss_jax.errors import InputError
from lgss_jax.support.files import write_json
from lgss_jax.training import hosts

FORMAT_VERSION = 1
RECORD_FILE = "config.json"
_OUTPUTS = ("checkpoints", "stream", "model.npz", "history.json")


def read_record(workdir: Path) -> dict[str, Any]:
    """The resolved config under "config", and each split's films under "films"."""
    path = workdir / RECORD_FILE
    if not path.is_file():
        raise InputError(f"{workdir}: no {RECORD_FILE}, so nothing was trained here")
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        version = record["version"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: damaged, or not written by lgss") from error
    if version != FORMAT_VERSION:
        raise InputError(f"{path}: format version {version} is not known here; upgrade lgss-jax")
    return record


@contextlib.contextmanager
def claim(workdir: Path, record: dict[str, Any]) -> Iterator[None]:
    """Holds the workdir for one run. One with another config or other films is refused untouched."""
    lock = filelock.FileLock(workdir / ".lock", blocking=False)

    def take() -> None:
        workdir.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"{workdir}: another run is using this workdir") from None
        if (workdir / RECORD_FILE).exists():
            _refuse_changes(workdir, read_record(workdir), record)
        elif taken := [name for name in _OUTPUTS if (workdir / name).exists()]:
            raise InputError(f"{workdir}: holds '{taken[0]}' from something else; choose another workdir")
        write_json(workdir / RECORD_FILE, {"version": FORMAT_VERSION, **record})

    try:
        hosts.on_leader(take)
        yield
    finally:
        lock.release()


def _refuse_changes(workdir: Path, saved: dict[str, Any], wanted: dict[str, Any]) -> None:
    before, now = dict(flatten(saved["config"])), dict(flatten(wanted["config"]))
    for key in sorted(before.keys() | now.keys()):
        # The data may move: the films' checksums say whether it is the same.
        if before.get(key) != now.get(key) and key != "data.path" and not key.startswith("runtime."):
            change = f"{key} was {before.get(key)!r} and is now {now.get(key)!r}"
            raise InputError(
                f"{workdir}: holds a run with a different config ({change}); choose another workdir"
            )
    for split in ("train", "val"):
        before, now = saved["films"][split], wanted["films"][split]
        if changed := [
            name for name in sorted(before.keys() | now.keys()) if before.get(name) != now.get(name)
        ]:
            change = f"{split} film '{changed[0]}' differs"
            raise InputError(f"{workdir}: holds a run on different data ({change}); choose another workdir")
