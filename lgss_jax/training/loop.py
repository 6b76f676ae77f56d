"""The training loop: steps, validation, logs and checkpoints."""

import contextlib
import dataclasses
import itertools
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tensorboardX
from flax import traverse_util
from ml_collections import ConfigDict

from lgss_jax.errors import InputError
from lgss_jax.scenes.model import SceneModel
from lgss_jax.support.progress import log, progress_bar
from lgss_jax.training import hosts, validation
from lgss_jax.training.checkpoints import Checkpoints, Progress
from lgss_jax.training.input.dataset import Dataset
from lgss_jax.training.input.feature_store import open_store
from lgss_jax.training.preemption import deferred_sigterm
from lgss_jax.training.step import State, initial_state
from lgss_jax.training.stepper import Stepper

Weights = Mapping[tuple[str, ...], np.ndarray]


def fit(
    config: ConfigDict, workdir: Path, model: SceneModel, dataset: Dataset, start: Weights
) -> tuple[Progress, Any]:
    """Runs the remaining steps, and returns the kept epoch's variables. `start` replaces first weights."""
    with contextlib.ExitStack() as stack:
        terminated = stack.enter_context(deferred_sigterm())
        checkpoints = stack.enter_context(contextlib.closing(Checkpoints(workdir / "checkpoints")))
        progress, state, best = _resume_or_start(config, model, checkpoints, start)
        fetch = stack.enter_context(open_store(dataset, config.runtime.input, workdir / "stream"))
        stepper = Stepper(config, model.module, dataset, fetch)
        logs = str(workdir / "tensorboard")
        board = stack.enter_context(
            tensorboardX.SummaryWriter(logs, purge_step=progress.step + 1, write_to_disk=hosts.is_leader())
        )
        advance = stack.enter_context(progress_bar("Training", stepper.total_steps, progress.step))
        saved_at = time.monotonic()
        dispatches = stack.enter_context(contextlib.closing(stepper.run(state, progress.step)))
        for state, done, losses in _profiled(dispatches, logs) if config.runtime.profile else dispatches:
            for step, loss in enumerate(losses, start=progress.step + 1):
                _require_finite(loss, f"{workdir}: the loss at step {step}")
                board.add_scalar("train/loss", loss, step)
                board.add_scalar("train/learning_rate", stepper.rates[step - 1], step)
                progress.epoch_loss += float(loss) / stepper.steps_per_epoch
            progress.step = done
            advance(len(losses), f"loss {losses[-1]:.3f}")
            if done % stepper.steps_per_epoch == 0:
                variables = jax.tree.map(np.array, state.variables)
                row = _finish_epoch(
                    config, dataclasses.replace(model, variables=variables), dataset, progress
                )
                _require_finite(row["val_loss"], f"{workdir}: the validation loss at step {done}")
                board.add_scalar("val/loss", row["val_loss"], done)
                board.add_scalar("val/ap", row["val_ap"] or 0.0, done)
                best = variables if progress.kept(config.keep) is row else best
            is_due = time.monotonic() - saved_at >= config.runtime.checkpoint_seconds
            is_due, must_stop = hosts.on_any_host(is_due, terminated.is_set())
            if is_due or must_stop or done in (stepper.steps_per_epoch, stepper.total_steps):
                checkpoints.save(progress, {"state": state, "best": best})
                saved_at = time.monotonic()
            if must_stop:
                terminated.set()
                log.info("Stopping at step %d; run the same command to resume", done)
                break
    return progress, best


def _profiled(dispatches: Iterator[Any], folder: str) -> Iterator[Any]:
    """Traces the second dispatch; the first is mostly compilation."""
    yield from itertools.islice(dispatches, 1)
    with jax.profiler.trace(folder):
        traced = list(itertools.islice(dispatches, 1))
    yield from itertools.chain(traced, dispatches)


def _resume_or_start(
    config: ConfigDict, model: SceneModel, checkpoints: Checkpoints, start: Weights
) -> tuple[Progress, State, Any]:
    shapes = tuple(model.schema.shapes.items())
    state = jax.device_get(initial_state(model.module, shapes, np.uint32(config.seed)))
    variables = traverse_util.unflatten_dict(traverse_util.flatten_dict(state.variables) | dict(start))
    state = state._replace(params=variables.pop("params"), statistics=variables)
    progress, arrays = Progress(), {"state": state, "best": jax.tree.map(np.array, state.variables)}
    if restored := checkpoints.restore(arrays):
        progress, arrays = restored
        log.info("Resuming from step %d", progress.step)
    return progress, hosts.replicate(arrays["state"]), arrays["best"]


def _finish_epoch(
    config: ConfigDict, model: SceneModel, dataset: Dataset, progress: Progress
) -> dict[str, Any]:
    scored = validation.labelled_log_odds(model, dataset.splits["val"])
    row = {
        "epoch": len(progress.history) + 1,
        "loss": progress.epoch_loss,
        **validation.validation_metrics(scored, config.optimizer.class_weights),
    }
    progress.history.append(row)
    progress.epoch_loss = 0.0
    ap = "undefined" if row["val_ap"] is None else f"{row['val_ap']:.3f}"
    log.info("Epoch %d of %d: loss %.4f, validation AP %s", row["epoch"], config.epochs, row["loss"], ap)
    return row


def _require_finite(loss: float, subject: str) -> None:
    if not np.isfinite(loss):
        raise InputError(f"{subject} is not finite; lower optimizer.learning_rate or scale the features down")
