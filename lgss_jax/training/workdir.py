"""A run's folder: who may use it, and the record of what ran there."""

import contextlib
import errno
import json
from collections.abc import Iterator
from pathlib import Path

import filelock

from lgss_jax.config import Record, as_record, flatten
from lgss_jax.errors import InputError
from lgss_jax.scenes.model_file import MODEL_FILE, find_model, read_model
from lgss_jax.support.code_record import CodeRecord, first_change
from lgss_jax.support.files import write_json
from lgss_jax.training import hosts
from lgss_jax.training.settings import default_settings

FORMAT_VERSION = 2
RECORD_FILE = "config.json"
HISTORY_FILE = "history.json"
CHECKPOINT_FOLDER = "checkpoints"
_OUTPUTS = (CHECKPOINT_FOLDER, "stream", MODEL_FILE, HISTORY_FILE)


def read_record(workdir: Path) -> Record:
    """What ran in a workdir.

    Returns:
      Under "config" the resolved config; under "films" each split's films with their checksums; under
      "code" the record of the user's own code; and under "seen" the training or validation film that has
      each fingerprint. The last two are None for a run of format version 1. "init", where it is there, is
      the checksum of the weights that the run started from.
    """
    path = workdir / RECORD_FILE
    if not path.is_file():
        raise InputError(f"{workdir}: no {RECORD_FILE}, so nothing was trained here")
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        version = record["version"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: damaged, or not written by lgss") from error
    if version == 1:
        record["config"]["model"].pop("members", None)  # An ensemble's size now comes with `init`.
        return {**record, "code": None, "seen": None}
    if version != FORMAT_VERSION:
        raise InputError(f"{path}: format version {version} is not known here; upgrade lgss-jax")
    return record


def films_seen_by(name: str | Path) -> dict[str, str]:
    """The fingerprints of the films whose labels a model has seen, if its workdir or its export says."""
    if not name:
        return {}
    file = find_model(name)
    exported = read_model(file)[0].get("seen")
    if exported is not None or file.name != MODEL_FILE or not (file.parent / RECORD_FILE).is_file():
        return dict.fromkeys(exported or (), f"a film of {name}")
    record = read_record(file.parent)
    return {} if record["config"]["data"]["made_up_labels"] else record["seen"] or {}


def _has_checkpoint(workdir: Path) -> bool:
    """Whether the run, or any member of its ensemble, has saved anything."""
    steps = (path for member in ("", "*/") for path in workdir.glob(f"{member}{CHECKPOINT_FOLDER}/*"))
    return any(path.name.isdigit() for path in steps)


def has_results(workdir: Path) -> bool:
    return (workdir / MODEL_FILE).exists() or _has_checkpoint(workdir)


@contextlib.contextmanager
def claim(workdir: Path, record: Record) -> Iterator[None]:
    """Holds the workdir for one run. One with results of another config, code or films is refused."""
    lock = filelock.FileLock(workdir / ".lock", blocking=False)

    def take() -> None:
        workdir.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"{workdir}: another run is using this workdir") from None
        if (workdir / RECORD_FILE).exists():
            saved = read_record(workdir)
            # A run that failed before it saved anything binds nothing, so its command can be corrected.
            if has_results(workdir):
                _refuse_changes(workdir, saved, record)
        elif taken := [name for name in _OUTPUTS if (workdir / name).exists()]:
            raise InputError(f"{workdir}: holds '{taken[0]}' from something else; choose another workdir")
        write_json(workdir / RECORD_FILE, {"version": FORMAT_VERSION, **record})

    _refuse_disagreeing_hosts(workdir, record)
    try:
        hosts.on_leader(take)
        yield
    except OSError as error:
        if error.errno == errno.ENOSPC:  # A failed flush names no file.
            error.filename = error.filename or str(workdir)
        raise
    finally:
        lock.release()


def _refuse_disagreeing_hosts(workdir: Path, record: Record) -> None:
    """Hosts with different settings would mix their gradients, or wait for each other for ever."""
    first, *others = hosts.gather(lambda: dict(flatten(record.get("config", {}))))
    for host, other in enumerate(others, start=1):
        for key in _differing_keys(first, other):
            if key != "runtime.profile":
                raise InputError(
                    f"{workdir}: {key} is {first.get(key)!r} on host 0 and {other.get(key)!r} on host "
                    f"{host}; give every host the same command"
                )


def _differing_keys(one: Record, other: Record) -> list[str]:
    return [key for key in sorted(one.keys() | other.keys()) if one.get(key) != other.get(key)]


def refuse_changed_code(workdir: Path, before: CodeRecord | None, now: CodeRecord) -> None:
    if before is not None and (change := first_change(before, now)):
        raise InputError(
            f"{workdir}: holds a run of other code ({change} has changed); choose another workdir"
        )


def _refuse_changes(workdir: Path, saved: Record, wanted: Record) -> None:
    before = as_record(default_settings()) | dict(flatten(saved["config"]))
    now = dict(flatten(wanted["config"]))
    for key in _differing_keys(before, now):
        # The data may move: the films' checksums say whether it is the same.
        if key != "data.path" and not key.startswith("runtime."):
            change = f"{key} was {before.get(key)!r} and is now {now.get(key)!r}"
            raise InputError(
                f"{workdir}: holds a run with a different config ({change}); choose another workdir"
            )
    refuse_changed_code(workdir, saved["code"], wanted["code"])
    if saved.get("init", wanted["init"]) != wanted["init"]:
        raise InputError(
            f"{workdir}: holds a run from other weights than {now['init']} has now; choose another workdir"
        )
    for split in ("train", "val"):
        if changed := _differing_keys(saved["films"][split], wanted["films"][split]):
            change = f"{split} film '{changed[0]}' differs"
            raise InputError(f"{workdir}: holds a run on different data ({change}); choose another workdir")
