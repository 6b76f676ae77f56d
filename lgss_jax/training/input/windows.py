"""Which windows each training step sees: a pure function of the seed and the epoch."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from lgss_jax.film import UNKNOWN
from lgss_jax.scenes.inference import span_shots

PADDING = -1


class Windows(NamedTuple):
    """`shots` number the training films' shots end to end, and are `PADDING` in rows that fill a batch."""

    shots: Int[np.ndarray, "step part row shot"]
    labels: Int[np.ndarray, "step part row cut"]


@dataclasses.dataclass(frozen=True)
class WindowPlan:
    """Tiles each film with windows from a random offset, so an epoch visits each labelled cut once.

    A batch is split into parts of `part_size` windows, each padded to a multiple of `devices`.
    """

    labels: Sequence[Int[np.ndarray, " cut"]]
    window: int
    context: int
    batch_size: int
    part_size: int
    devices: int
    seed: int

    @functools.cached_property
    def steps_per_epoch(self) -> int:
        most_windows = sum((len(labels) + 2 * self.window - 2) // self.window for labels in self.labels)
        return -(-most_windows // self.batch_size)

    def epoch(self, number: int) -> Windows:
        random = np.random.default_rng([self.seed, number])
        shots, labels, base = [], [], 0
        for known in self.labels:
            firsts = np.arange(-random.integers(self.window), len(known), self.window)
            shots.append(base + span_shots(firsts, self.window, self.context).clip(0, len(known)))
            padded = np.pad(known, self.window, constant_values=UNKNOWN)
            labels.append(padded[firsts[:, None] + np.arange(self.window, 2 * self.window)])
            base += len(known) + 1
        order = random.permutation(np.flatnonzero((np.concatenate(labels) != UNKNOWN).any(axis=1)))
        # Dealt evenly over the steps: a small last batch would be a noisy one.
        row, step = np.divmod(np.arange(len(order)), self.steps_per_epoch)
        shape = (
            self.steps_per_epoch,
            -(-self.batch_size // self.part_size),
            -(-self.part_size // self.devices) * self.devices,
        )

        def dealt(pieces: list[np.ndarray], fill: int) -> np.ndarray:
            rows = np.concatenate(pieces)[order]
            table = np.full((*shape, rows.shape[1]), fill, np.int32)
            table[step, row // self.part_size, row % self.part_size] = rows
            return table

        return Windows(dealt(shots, PADDING), dealt(labels, UNKNOWN))
