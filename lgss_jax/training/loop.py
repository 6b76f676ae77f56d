"""A training run from config to model file."""

import contextlib
import dataclasses
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tensorboardX
from ml_collections import ConfigDict

from lgss_jax.config import as_record
from lgss_jax.errors import InputError
from lgss_jax.files import write_json
from lgss_jax.models.registry import build_module
from lgss_jax.progress import log, progress_bar
from lgss_jax.scene_model import MODEL_FILE, SceneModel
from lgss_jax.training import hosts, validation
from lgss_jax.training.checkpoints import Checkpoints, Progress
from lgss_jax.training.dataset import Dataset, open_dataset
from lgss_jax.training.settings import check_config, grouping_of
from lgss_jax.training.step import State, initial_state
from lgss_jax.training.stepper import Stepper
from lgss_jax.training.store import open_store
from lgss_jax.training.workdir import claim


def train(config: ConfigDict, workdir: str | Path) -> SceneModel:
    """Trains, or resumes, the run in `workdir`. Returns the best epoch's model, also saved there."""
    workdir = Path(workdir)
    check_config(config)
    module = build_module(config.model.to_dict())
    dataset = open_dataset(config.data)
    record = as_record(config)
    record["data"].update(path=str(Path(config.data.path).resolve()), modalities=list(dataset.schema.shapes))
    with claim(workdir, {"config": record, "films": dataset.as_record()}):
        if hosts.on_leader((workdir / MODEL_FILE).exists):
            log.info("%s: training is already complete", workdir)
            return SceneModel.load(workdir, module)
        model = SceneModel(record["model"], module, None, dataset.schema, grouping=grouping_of(config))
        progress, variables = _fit(config, workdir, model, dataset)
        model = validation.choose_decision(
            dataclasses.replace(model, variables=variables), dataset.splits["val"]
        )
        log.info("Kept epoch %d, with threshold %.2f", progress.best["epoch"], model.decision.threshold)

        def publish() -> None:
            write_json(workdir / "history.json", {"best": progress.best, "epochs": progress.history})
            model.save(workdir / MODEL_FILE)

        hosts.on_leader(publish)
        return model


def _fit(config: ConfigDict, workdir: Path, model: SceneModel, dataset: Dataset) -> tuple[Progress, Any]:
    """Runs the remaining steps, and returns the variables of the best epoch."""
    with contextlib.ExitStack() as stack:
        checkpoints = stack.enter_context(contextlib.closing(Checkpoints(workdir / "checkpoints")))
        progress, state, best = _resume_or_start(config, model, checkpoints)
        fetch = stack.enter_context(open_store(dataset, config.runtime.input, workdir / "stream"))
        stepper = Stepper(config, model.module, dataset, fetch)
        board = stack.enter_context(
            tensorboardX.SummaryWriter(
                str(workdir / "tensorboard"), purge_step=progress.step + 1, write_to_disk=hosts.is_leader()
            )
        )
        advance = stack.enter_context(progress_bar("Training", stepper.total_steps, progress.step))
        saved_at = -np.inf
        for state, done, losses in stepper.run(state, progress.step):  # noqa: B020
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
                best = variables if progress.best is row else best
            is_due = time.monotonic() - saved_at >= config.runtime.checkpoint_seconds
            if done == stepper.total_steps or any(hosts.gather(is_due.__bool__)):
                checkpoints.save(progress, {"state": state, "best": best})
                saved_at = time.monotonic()
        return progress, best


def _resume_or_start(
    config: ConfigDict, model: SceneModel, checkpoints: Checkpoints
) -> tuple[Progress, State, Any]:
    state = jax.device_get(
        initial_state(model.module, tuple(model.schema.shapes.items()), np.uint32(config.seed))
    )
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
