"""Resumable state on disk, through Orbax: written in the background, and whole or absent."""

import contextlib
import dataclasses
import errno
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import optax
import orbax.checkpoint as ocp
from jaxtyping import PyTree

from lgss_jax.config import Record
from lgss_jax.errors import InputError
from lgss_jax.models.inputs import Variables
from lgss_jax.support.files import checksum
from lgss_jax.support.progress import log
from lgss_jax.training.step import State
from lgss_jax.training.workdir import CHECKPOINT_FOLDER

FORMAT_VERSION = 2
_NO_ROOM = "No space left on device"

# Without OCDBT, which doubles the memory of a save, Orbax warns at each one that it has none to merge.
logging.getLogger("absl").addFilter(lambda record: "Skipping merge of OCDBT" not in str(record.msg))


@dataclasses.dataclass
class Progress:
    """`step` fixes the position in the data. `history` has a row per finished epoch."""

    step: int = 0
    epoch_loss: float = 0.0
    history: list[Record] = dataclasses.field(default_factory=list)

    def kept(self, rule: str) -> Record:
        """The "last" epoch, or the "best" by validation AP; the loss breaks ties and stands in for no AP."""
        if rule == "last":
            return self.history[-1]
        return max(self.history, key=lambda row: (row["val_ap"] or 0.0, -row["val_loss"]))


class Snapshot(NamedTuple):
    """`best` are the variables of the epoch that is kept so far."""

    progress: Progress
    state: State
    best: Variables


class Checkpoints:
    """Keeps the newest two. They hold plain arrays, so any number of devices can restore them."""

    def __init__(self, workdir: Path) -> None:
        self._folder = workdir / CHECKPOINT_FOLDER
        options = ocp.CheckpointManagerOptions(max_to_keep=2, cleanup_tmp_directories=True)
        # Weights hardly compress, and trying costs more time than writing them.
        arrays = ocp.PyTreeCheckpointHandler(use_compression=False, use_ocdbt=False)
        self._manager = ocp.CheckpointManager(
            self._folder.resolve(),
            options=options,
            item_handlers={"arrays": arrays, "progress": ocp.JsonCheckpointHandler()},
        )

    def save(self, snapshot: Snapshot) -> None:
        """Returns once Orbax has its own copy of the arrays."""
        arrays = jax.device_get({"state": snapshot.state, "best": snapshot.best})
        leaves = jax.tree.leaves(arrays)
        record = {
            **dataclasses.asdict(snapshot.progress),
            "version": FORMAT_VERSION,
            "checksum": checksum(*leaves),
        }
        items = ocp.args.Composite(arrays=ocp.args.PyTreeSave(arrays), progress=ocp.args.JsonSave(record))
        with self._writing():
            self._manager.wait_until_finished()
            if sum(leaf.nbytes for leaf in leaves) > shutil.disk_usage(self._folder).free:
                raise OSError(_NO_ROOM)
            self._manager.save(snapshot.progress.step, args=items)

    def wait(self) -> None:
        with self._writing():
            self._manager.wait_until_finished()

    def close(self) -> None:
        with self._writing():
            self._manager.close()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """TensorStore reports a failed write as a `ValueError` of many lines."""
        try:
            yield
        except (OSError, ValueError) as error:
            if _NO_ROOM in str(error):
                raise OSError(errno.ENOSPC, _NO_ROOM, str(self._folder)) from error
            raise InputError(f"{self._folder}: cannot write a checkpoint ({error!s:.200})") from error

    def restore(self, fresh: Snapshot) -> Snapshot | None:
        """The newest checkpoint that is whole, if there are any. `fresh` gives the shapes."""
        steps = sorted(self._manager.all_steps(), reverse=True)
        for position, step in enumerate(steps):
            try:
                snapshot = self._read(step, fresh)
            except InputError:
                raise
            except Exception as error:  # Orbax and TensorStore raise many kinds.
                log.warning("%s is damaged (%.100s); trying the one before", self._folder / str(step), error)
                continue
            for damaged in steps[:position]:
                self._manager.delete(damaged)
            return snapshot
        if steps:
            raise InputError(f"{self._folder}: every checkpoint is damaged; remove the folder to start again")
        return None

    def _read(self, step: int, fresh: Snapshot) -> Snapshot:
        record = self._manager.restore(step, args=ocp.args.Composite(progress=ocp.args.JsonRestore()))[
            "progress"
        ]
        version, expected_checksum = record.pop("version", 1), record.pop("checksum")
        if version not in (1, FORMAT_VERSION):
            raise InputError(f"{self._folder}: format version {version} is not known here; upgrade lgss-jax")
        like: PyTree = {
            "state": _as_version_1(fresh.state) if version == 1 else fresh.state,
            "best": fresh.best,
        }
        as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), like)
        items = ocp.args.Composite(arrays=ocp.args.PyTreeRestore(like, restore_args=as_numpy))
        arrays = self._manager.restore(step, args=items)["arrays"]
        if checksum(*jax.tree.leaves(arrays)) != expected_checksum:
            raise ValueError("its checksum is wrong")
        state = _from_version_1(arrays["state"], fresh.state) if version == 1 else arrays["state"]
        return Snapshot(Progress(**record), state, arrays["best"])


class _StateVersion1(NamedTuple):
    """Its optimiser was always Adam."""

    params: optax.Params
    statistics: Variables
    moments: optax.ScaleByAdamState


def _as_version_1(state: State) -> _StateVersion1:
    return _StateVersion1(state.params, state.statistics, optax.tree.get(state.optimizer, "ScaleByAdamState"))


def _from_version_1(old: _StateVersion1, fresh: State) -> State:
    optimizer = optax.tree.set(fresh.optimizer, ScaleByAdamState=old.moments)
    return State(old.params, old.statistics, optimizer, None)
