"""The training loop: steps, validation, logs and checkpoints."""

import contextlib
import dataclasses
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict

from lgss_jax.errors import InputError
from lgss_jax.scenes.model import SceneModel
from lgss_jax.support.memory import release_freed_memory
from lgss_jax.support.prefetch import prefetched
from lgss_jax.support.progress import log, progress_bar
from lgss_jax.training import hosts, validation
from lgss_jax.training.checkpoints import Checkpoints, Progress, Snapshot
from lgss_jax.training.dispatch import Losses, Request, run_requests
from lgss_jax.training.input.batches import Batches
from lgss_jax.training.input.dataset import Dataset
from lgss_jax.training.input.feature_store import open_store
from lgss_jax.training.interruption import deferred_stop, terminated
from lgss_jax.training.step import Learner, State, initial_state, kept_variables
from lgss_jax.training.tensorboard import EventLog

Weights = Mapping[tuple[str, ...], np.ndarray]
"""Variables by their paths."""


class Trainer:
    """One network in training, resumed from its folder if it can be. `fit` runs its steps.

    Attributes:
      best: The variables of the epoch that is kept so far.
    """

    def __init__(
        self,
        config: ConfigDict,
        folder: Path,
        model: SceneModel,
        dataset: Dataset,
        start: Weights,
        stack: contextlib.ExitStack,
    ) -> None:
        """`start` replaces first weights. `stack` closes what is opened here."""
        self.config, self.folder, self.dataset, self._model = config, folder, dataset, model
        self._learner = Learner.from_config(config, model.module)
        self._checkpoints = stack.enter_context(contextlib.closing(Checkpoints(folder)))
        self.progress, state, self.best = self._resume_or_start(start)
        self._state = hosts.replicate(state)
        fetch = stack.enter_context(open_store(dataset, config.runtime.input, folder / "stream"))
        self.batches = Batches(config, model.module, dataset, fetch)
        dispatches = prefetched(self.batches.from_step(self.progress.step), ahead=1)
        self._dispatches = stack.enter_context(contextlib.closing(dispatches))
        self._events = None
        if hosts.is_leader():
            events = EventLog(folder / "tensorboard", self.progress.step + 1)
            self._events = stack.enter_context(contextlib.closing(events))
        self._saved_step, self._saved_at = self.progress.step, time.monotonic()

    def _resume_or_start(self, start: Weights) -> Snapshot:
        shapes = tuple(self._model.schema.shapes.items())
        state = jax.device_get(initial_state(self._learner, shapes, np.uint32(self.config.seed), start))
        fresh = Snapshot(Progress(), state, jax.tree.map(np.array, state.variables))
        restored = self._checkpoints.restore(fresh)
        if restored:
            log.info("Resuming from step %d", restored.progress.step)
        return restored or fresh

    @property
    def is_finished(self) -> bool:
        return self.progress.step >= self.batches.total_steps

    def request(self) -> Request:
        """The next steps to run. Their result goes to `record`."""
        self._planned = next(self._dispatches)
        return Request(self._learner, self._state, self._planned.dispatch)

    def record(self, state: State, losses: Losses) -> None:
        self._state, planned = state, self._planned
        terms = jax.device_get(losses)
        for offset in range(int(planned.dispatch.used)):
            step, own = self.progress.step + offset + 1, {name: float(terms[name][offset]) for name in terms}
            loss = sum(own.values())
            self._require_finite(loss, f"the loss at step {step}")
            self.progress.epoch_loss += loss / planned.steps_in_epoch
            scalars = {"train/loss": loss}
            if len(own) > 1:
                scalars |= {f"train/loss/{name}": value for name, value in own.items()}
            if not self._learner.optimizer.has_own_rate:
                scalars["train/learning_rate"] = float(planned.dispatch.rates[offset])
            self._log(step, scalars)
        self.progress.step = planned.next_step
        if self.progress.step % self.batches.steps_per_epoch == 0:
            self._finish_epoch()
        if self._events:
            self._events.flush()

    def _finish_epoch(self) -> None:
        config, progress = self.config, self.progress
        variables = jax.tree.map(np.array, kept_variables(self._learner, self._state))
        model = dataclasses.replace(self._model, variables=variables)
        scored = validation.labelled_log_odds(model, self.dataset.splits["val"])
        metrics = validation.validation_metrics(scored, config.optimizer.class_weights)
        self._require_finite(metrics.val_loss, f"the validation loss at step {progress.step}")
        row = {"epoch": len(progress.history) + 1, "loss": progress.epoch_loss, **metrics._asdict()}
        progress.history.append(row)
        progress.epoch_loss = 0.0
        if progress.kept(config.keep) is row:
            self.best = variables
        self._log(progress.step, {"val/loss": metrics.val_loss, "val/ap": metrics.val_ap or 0.0})
        ap = "undefined" if metrics.val_ap is None else f"{metrics.val_ap:.3f}"
        log.info("Epoch %d of %d: loss %.4f, validation AP %s", row["epoch"], config.epochs, row["loss"], ap)

    @property
    def is_due_a_checkpoint(self) -> bool:
        """By the clock, at the end, and after the first epoch, which shows early that saving works."""
        is_milestone = self.progress.step in (self.batches.steps_per_epoch, self.batches.total_steps)
        return is_milestone or time.monotonic() - self._saved_at >= self.config.runtime.checkpoint_seconds

    def save(self, *, wait: bool) -> None:
        if self.progress.step != self._saved_step:
            release_freed_memory()
            self._checkpoints.save(Snapshot(self.progress, self._state, self.best))
            self._saved_step, self._saved_at = self.progress.step, time.monotonic()
        if wait:
            self._checkpoints.wait()

    def _log(self, step: int, scalars: Mapping[str, float]) -> None:
        if self._events:
            self._events.add(step, scalars)

    def _require_finite(self, loss: float, subject: str) -> None:
        if not np.isfinite(loss):
            raise InputError(
                f"{self.folder}: {subject} is not finite; "
                "lower optimizer.learning_rate, set optimizer.clip_norm or scale the features down"
            )


def fit(trainers: Sequence[Trainer]) -> None:
    """Runs the trainers' remaining steps side by side. SIGTERM and Ctrl-C save them all, then stop."""

    def steps_done() -> int:
        return sum(trainer.progress.step for trainer in trainers)

    total, rounds, must_stop = sum(trainer.batches.total_steps for trainer in trainers), 0, False
    with deferred_stop() as was_asked_to_stop, progress_bar("Training", total, steps_done()) as advance:
        while not must_stop and (going := [trainer for trainer in trainers if not trainer.is_finished]):
            before = steps_done()
            # The first round is mostly compilation.
            with _profiled(going[0]) if rounds == 1 else contextlib.nullcontext():
                results = run_requests([trainer.request() for trainer in going])
                if rounds == 0:  # Before waiting for the steps, which have yet to reach their peak.
                    release_freed_memory()
                for trainer, (state, losses) in zip(going, results, strict=True):
                    trainer.record(state, losses)
            rounds += 1
            advance(steps_done() - before)
            flags = [trainer.is_due_a_checkpoint for trainer in going]
            must_stop, *are_due = hosts.on_any_host(was_asked_to_stop(), *flags)
            for trainer, is_due in zip(going, are_due, strict=True):
                if is_due or must_stop:
                    # Orbax numbers its operations with one counter, so only one save may be under way.
                    trainer.save(wait=must_stop or len(trainers) > 1)
        if must_stop:
            log.info("Stopping at step %d; run the same command to resume", trainers[0].progress.step)
    if must_stop:  # Another host got the signal.
        raise terminated()


def _profiled(trainer: Trainer) -> contextlib.AbstractContextManager[object]:
    if trainer.config.runtime.profile:
        return jax.profiler.trace(trainer.folder / "tensorboard")
    return contextlib.nullcontext()
