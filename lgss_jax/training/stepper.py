"""The input pipeline and the optimiser's schedule, joined to the jitted step."""

import concurrent.futures
import functools
import math
from collections.abc import Generator
from typing import NamedTuple

import flax.linen as nn
import jax
import numpy as np
import optax
from jaxtyping import Float
from ml_collections import ConfigDict

from lgss_jax.support.spectrogram import is_spectrogram
from lgss_jax.training import hosts
from lgss_jax.training.input.dataset import Dataset
from lgss_jax.training.input.feature_store import BATCH_AXES, Fetch
from lgss_jax.training.input.windows import PADDING, WindowPlan
from lgss_jax.training.step import Batch, Recipe, State
from lgss_jax.training.together import dispatch_steps

# The released code ran 16 windows on each GPU, so its batch norm saw as many.
_SPECTROGRAM_PART = 16
_MOST_STEPS_PER_DISPATCH = 32


class Dispatch(NamedTuple):
    first: int
    count: int  # type: ignore[assignment]
    batches: Batch


class Stepper:
    """Runs training steps. Step n is the same whatever the devices, the store or where a run resumed."""

    def __init__(self, config: ConfigDict, module: nn.Module, dataset: Dataset, fetch: Fetch) -> None:
        self._module, self._fetch = module, fetch
        shapes = dataset.schema.shapes.values()
        part_size = config.micro_batch_size or (
            _SPECTROGRAM_PART if any(map(is_spectrogram, shapes)) else config.batch_size
        )
        plan = WindowPlan(
            labels=dataset.labels,
            window=module.window,
            context=module.context,
            batch_size=config.batch_size,
            part_size=min(part_size, config.batch_size),
            devices=jax.device_count(),
            seed=config.seed,
        )
        self._epoch = functools.lru_cache(1)(plan.epoch)
        self.steps_per_epoch = plan.steps_per_epoch
        self.total_steps = config.epochs * plan.steps_per_epoch
        batch_bytes = 4 * self._epoch(0).shots[0].size * sum(map(math.prod, shapes))
        budget = 2**27 if jax.default_backend() == "cpu" else 2**29 * jax.device_count()
        # A power of two, so that datasets of about one size share a compilation.
        useful = 1 << (self.steps_per_epoch - 1).bit_length()
        self._capacity = int(np.clip(budget // batch_bytes, 1, min(useful, _MOST_STEPS_PER_DISPATCH)))
        optimizer = config.optimizer
        self._recipe = Recipe(
            np.uint32(config.seed),
            *(np.asarray(optimizer[key], np.float32) for key in ("l2", "weight_decay", "class_weights")),
        )
        schedule = optax.piecewise_constant_schedule(
            optimizer.learning_rate, {(config.epochs + 1) // 2 * self.steps_per_epoch: 0.1}
        )
        if optimizer.schedule == "cosine":
            warmup = self.total_steps // 20
            schedule = optax.warmup_cosine_decay_schedule(
                0.0, optimizer.learning_rate, warmup, self.total_steps
            )
        self.rates = np.asarray(jax.jit(jax.vmap(schedule))(np.arange(self.total_steps + self._capacity)))

    def run(
        self, state: State, first: int
    ) -> Generator[tuple[State, int, Float[np.ndarray, " step"]], None, None]:
        """From step `first` on: the state, the steps done and the losses after each dispatch.

        No dispatch crosses the end of an epoch. A state is valid until the next one is asked for.
        """
        with concurrent.futures.ThreadPoolExecutor(1) as reader:
            upcoming = reader.submit(self._load, first)
            while dispatch := upcoming.result():
                done = dispatch.first + dispatch.count
                rates = self.rates[dispatch.first :][: self._capacity]
                state, losses = dispatch_steps(
                    self._module, state, dispatch.batches, self._recipe, rates, dispatch.first, dispatch.count
                )
                upcoming = reader.submit(self._load, done)
                yield state, done, np.asarray(losses)[: dispatch.count]

    def _load(self, first: int) -> Dispatch | None:
        if first >= self.total_steps:
            return None
        epoch, step = divmod(first, self.steps_per_epoch)
        count = min(self._capacity, self.steps_per_epoch - step)
        padding = [(0, self._capacity - count)] + [(0, 0)] * 3
        shots, labels = (
            np.pad(x[step : step + count], padding, constant_values=PADDING) for x in self._epoch(epoch)
        )
        sharded = jax.make_array_from_callback(labels.shape, hosts.sharding(*BATCH_AXES), labels.__getitem__)
        return Dispatch(first, count, Batch(*self._fetch(shots), sharded))
