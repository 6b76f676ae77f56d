"""Resumable state on disk, through Orbax: written in the background, and whole or absent."""

import dataclasses
import logging
import threading
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from lgss_jax.errors import InputError
from lgss_jax.support.files import checksum
from lgss_jax.support.progress import log

# Without OCDBT, which doubles the memory of a save, Orbax warns at each one that it has none to merge.
logging.getLogger("absl").addFilter(lambda record: "Skipping merge of OCDBT" not in str(record.msg))
_ONE_SAVE_AT_A_TIME = threading.Lock()  # Orbax numbers its operations with one global counter.


@dataclasses.dataclass
class Progress:
    """`step` fixes the position in the data. `history` has a row per finished epoch."""

    step: int = 0
    epoch_loss: float = 0.0
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)

    def kept(self, rule: str) -> dict[str, Any]:
        """The "last" epoch, or the "best" by validation AP; the loss breaks ties and stands in for no AP."""
        if rule == "last":
            return self.history[-1]
        return max(self.history, key=lambda row: (row["val_ap"] or 0.0, -row["val_loss"]))


def _checksum(arrays: Any) -> int:
    return checksum(*jax.tree.leaves(arrays))


class Checkpoints:
    """Keeps the newest two. They hold plain arrays, so any number of devices can restore them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        options = ocp.CheckpointManagerOptions(max_to_keep=2, cleanup_tmp_directories=True)
        # Weights hardly compress, and trying costs more time than writing them.
        arrays = ocp.PyTreeCheckpointHandler(use_compression=False, use_ocdbt=False)
        self._manager = ocp.CheckpointManager(
            folder.resolve(),
            options=options,
            item_handlers={"arrays": arrays, "progress": ocp.JsonCheckpointHandler()},
        )

    def save(self, progress: Progress, arrays: Any) -> None:
        arrays = jax.device_get(arrays)  # Orbax copies these before it returns.
        record = {**dataclasses.asdict(progress), "checksum": _checksum(arrays)}
        items = ocp.args.Composite(arrays=ocp.args.PyTreeSave(arrays), progress=ocp.args.JsonSave(record))
        with _ONE_SAVE_AT_A_TIME:
            self._manager.save(progress.step, args=items)
            if threading.current_thread() is not threading.main_thread():
                self._manager.wait_until_finished()

    def restore(self, like: Any) -> tuple[Progress, Any] | None:
        """The newest checkpoint that is whole, if there are any."""
        steps = sorted(self._manager.all_steps(), reverse=True)
        as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), like)
        items = ocp.args.Composite(
            arrays=ocp.args.PyTreeRestore(like, restore_args=as_numpy), progress=ocp.args.JsonRestore()
        )
        for position, step in enumerate(steps):
            try:
                restored = self._manager.restore(step, args=items)
                if restored["progress"].pop("checksum") != _checksum(restored["arrays"]):
                    raise ValueError("its checksum is wrong")
            except Exception as error:  # Orbax and TensorStore raise many kinds.
                log.warning("%s is damaged (%.100s); trying the one before", self._folder / str(step), error)
                continue
            for damaged in steps[:position]:
                self._manager.delete(damaged)
            return Progress(**restored["progress"]), restored["arrays"]
        if steps:
            raise InputError(f"{self._folder}: every checkpoint is damaged; remove the folder to start again")
        return None

    def close(self) -> None:
        self._manager.close()
