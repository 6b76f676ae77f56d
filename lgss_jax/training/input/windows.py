"""Which windows each training step sees: a pure function of the seed and the epoch."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from lgss_jax.film import UNKNOWN
from lgss_jax.scenes.inference import span_shots

PADDING = -1
_ROW_MULTIPLE = 16  # Datasets of about one size then share a compilation.


class Windows(NamedTuple):
    """`shots` number the training films' shots end to end, and are `PADDING` in rows that fill a batch."""

    shots: Int[np.ndarray, "step part row shot"]
    labels: Int[np.ndarray, "step part row cut"]

    @property
    def steps_in_use(self) -> int:
        """With sparse labels, the last steps may have no window."""
        return int((self.shots[:, 0, 0, 0] != PADDING).sum())


def _rounded_up(number: float, multiple: int) -> int:
    return math.ceil(number / multiple) * multiple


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
    def _most_windows(self) -> int:
        """At the worst offset, where a film's first window holds one cut."""
        return sum(math.ceil((len(labels) + self.window - 1) / self.window) for labels in self.labels)

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self._most_windows / self.batch_size)

    def epoch(self, number: int) -> Windows:
        random = np.random.default_rng([self.seed, number])
        shots, labels = self._tiles(random)
        order = random.permutation(np.flatnonzero((labels != UNKNOWN).any(axis=1)))
        # Dealt evenly over the steps: a small last batch would be a noisy one.
        row, step = np.divmod(np.arange(len(order)), self.steps_per_epoch)
        rows = min(self.batch_size, _rounded_up(self._most_windows / self.steps_per_epoch, _ROW_MULTIPLE))
        part_size = min(self.part_size, rows)
        shape = self.steps_per_epoch, math.ceil(rows / part_size), _rounded_up(part_size, self.devices)

        def dealt(
            windows: Int[np.ndarray, "window item"], fill: int
        ) -> Int[np.ndarray, "step part row item"]:
            table = np.full((*shape, windows.shape[1]), fill, np.int32)
            table[step, row // part_size, row % part_size] = windows[order]
            return table

        return Windows(dealt(shots, PADDING), dealt(labels, UNKNOWN))

    def _tiles(
        self, random: np.random.Generator
    ) -> tuple[Int[np.ndarray, "window shot"], Int[np.ndarray, "window cut"]]:
        shots, labels, first_shot = [], [], 0
        for cuts in self.labels:
            starts = np.arange(-random.integers(self.window), len(cuts), self.window)
            shots.append(first_shot + span_shots(starts, self.window, self.context).clip(0, len(cuts)))
            padded = np.pad(cuts, self.window, constant_values=UNKNOWN)
            labels.append(padded[self.window + starts[:, None] + np.arange(self.window)])
            first_shot += len(cuts) + 1
        return np.concatenate(shots), np.concatenate(labels)
