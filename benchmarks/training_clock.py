"""Training steps through the real input pipeline, without validation or checkpoints."""

import contextlib
import tempfile
import time
from collections.abc import Generator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

import lgss_jax

Widths = Mapping[str, int | tuple[int, ...]]


class Tick(NamedTuple):
    """After a dispatch. The model's variables last until the next one."""

    epochs: float
    seconds: float
    losses: np.ndarray
    model: "lgss_jax.SceneModel"


def write_films(folder: Path, widths: Widths, films: int, shots: int) -> None:
    """Synthetic training films, and one more to validate on."""
    for seed in range(films + 1):
        lgss_jax.synthetic_film(seed, shots, widths).save(
            folder / ("train" if seed else "val") / f"{seed}.npz"
        )


def training_clock(
    config: ConfigDict, folder: Path, splits: dict | None = None
) -> Generator[Tick, None, None]:
    # Not at the top: a benchmark's parent process must leave the device to its children.
    from lgss_jax.scenes.networks import build_module
    from lgss_jax.support.prefetch import prefetched
    from lgss_jax.training import hosts
    from lgss_jax.training.dispatch import steps_of_one
    from lgss_jax.training.input.batches import Batches
    from lgss_jax.training.input.dataset import open_dataset
    from lgss_jax.training.input.feature_store import open_store
    from lgss_jax.training.step import Learner, initial_state

    module = build_module(config.model.to_dict())
    learner, dataset = Learner.from_config(config, module), open_dataset(config, module, splits)
    state = hosts.replicate(initial_state(learner, tuple(dataset.schema.shapes.items()), 0, {}))
    with open_store(dataset, config.runtime.input, folder / "stream") as fetch:
        batches = Batches(config, module, dataset, fetch)
        with contextlib.closing(prefetched(batches.from_step(0), ahead=1)) as dispatches:
            for planned in dispatches:
                state, terms = steps_of_one(learner, state, planned.dispatch)
                losses = np.asarray(terms["main"])[: planned.dispatch.used]
                model = lgss_jax.SceneModel({}, module, state.variables, dataset.schema)
                yield Tick(planned.next_step / batches.steps_per_epoch, time.perf_counter(), losses, model)


def ticks_on_synthetic_films(
    config: str, settings: Mapping[str, object], widths: Widths, films: int, shots: int
) -> list[Tick]:
    with tempfile.TemporaryDirectory() as folder:
        write_films(Path(folder), widths, films, shots)
        return list(
            training_clock(lgss_jax.load_config(config, {"data.path": folder, **settings}), Path(folder))
        )


def epochs_per_second(ticks: list[Tick]) -> float:
    """From the end of the first epoch, which includes compilation."""
    first = next(tick for tick in ticks if tick.epochs == 1)
    return (ticks[-1].epochs - 1) / (ticks[-1].seconds - first.seconds)
