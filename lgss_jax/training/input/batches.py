"""A run's steps as arrays on the devices. Step n is the same whatever the devices, the store or a resume."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import flax.linen as nn
import jax
import numpy as np
from ml_collections import ConfigDict

from lgss_jax.support.spectrogram import is_spectrogram
from lgss_jax.training import hosts
from lgss_jax.training.dispatch import Dispatch
from lgss_jax.training.input.dataset import Dataset
from lgss_jax.training.input.feature_store import BATCH_AXES, Fetch
from lgss_jax.training.input.windows import PADDING, WindowPlan
from lgss_jax.training.optimizer import learning_rates
from lgss_jax.training.step import Batch, RunConstants

# The released code ran 16 windows on each GPU, so its batch norm saw as many.
_SPECTROGRAM_PART = 16
_MOST_STEPS_PER_DISPATCH = 32
_DISPATCH_BYTES_ON_CPU = 2**27
_DISPATCH_BYTES_PER_ACCELERATOR = 2**29


class Planned(NamedTuple):
    """A dispatch, the step that follows it, and how many steps of its epoch have a labelled cut."""

    dispatch: Dispatch
    next_step: int
    steps_in_epoch: int


class Batches:
    def __init__(self, config: ConfigDict, module: nn.Module, dataset: Dataset, fetch: Fetch) -> None:
        part_size = config.micro_batch_size or config.batch_size
        if not config.micro_batch_size and any(map(is_spectrogram, dataset.shapes.values())):
            part_size = _SPECTROGRAM_PART
        plan = WindowPlan(
            labels=dataset.labels,
            window=module.window,
            context=module.context,
            batch_size=config.batch_size,
            part_size=part_size,
            devices=jax.device_count(),
            seed=config.seed,
        )
        self.steps_per_epoch = plan.steps_per_epoch
        self.total_steps = config.epochs * plan.steps_per_epoch
        self._epoch, self._fetch = functools.lru_cache(1)(plan.epoch), fetch
        self._rates = learning_rates(config.optimizer, config.epochs, plan.steps_per_epoch)
        self._constants = RunConstants._make((np.uint32(config.seed), dataset.class_counts))
        self._capacity = self._steps_per_dispatch(self._epoch(0).shots[0].size * dataset.bytes_per_shot)

    def _steps_per_dispatch(self, bytes_per_step: int) -> int:
        budget = _DISPATCH_BYTES_PER_ACCELERATOR * jax.device_count()
        if jax.default_backend() == "cpu":
            budget = _DISPATCH_BYTES_ON_CPU
        # A power of two, so that datasets of about one size share a compilation.
        whole_epoch = 2 ** math.ceil(math.log2(self.steps_per_epoch))
        return max(1, min(budget // bytes_per_step, whole_epoch, _MOST_STEPS_PER_DISPATCH))

    def from_step(self, step: int) -> Iterator[Planned]:
        """No dispatch crosses the end of an epoch. Steps without a labelled cut are left out."""
        while step < self.total_steps:
            epoch, offset = divmod(step, self.steps_per_epoch)
            windows = self._epoch(epoch)
            used = max(0, min(self._capacity, windows.steps_in_use - offset))
            shots, labels = (self._padded(rows[offset : offset + used], PADDING) for rows in windows)
            on_devices = jax.make_array_from_callback(
                labels.shape, hosts.sharding(*BATCH_AXES), labels.__getitem__
            )
            batches = Batch(*self._fetch(shots), on_devices)
            rates = self._padded(self._rates[step : step + used], 0)
            dispatch = Dispatch._make((batches, self._constants, rates, np.int32(step), np.int32(used)))
            ends_epoch = offset + used >= windows.steps_in_use
            step = (epoch + 1) * self.steps_per_epoch if ends_epoch else step + used
            yield Planned(dispatch, step, windows.steps_in_use)

    def _padded(self, steps: np.ndarray, fill: int) -> np.ndarray:
        padding = [(0, self._capacity - len(steps))] + [(0, 0)] * (steps.ndim - 1)
        return np.pad(steps, padding, constant_values=fill)
