"""A training run from config to model file."""

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict

from lgss_jax.config import Record, as_record, code_in, holds_code
from lgss_jax.errors import local_path
from lgss_jax.models.ensemble import Ensemble
from lgss_jax.models.lgss import LGSS, PAPER_WEIGHTS
from lgss_jax.scenes.draft import prepare_grouping
from lgss_jax.scenes.inference import local_log_odds
from lgss_jax.scenes.model import SceneModel
from lgss_jax.scenes.model_file import MODEL_FILE
from lgss_jax.scenes.networks import build_module, takes_any_length
from lgss_jax.scenes.own_module import Trace
from lgss_jax.support.compilation import beside
from lgss_jax.support.files import write_json
from lgss_jax.support.progress import log
from lgss_jax.support.spectrogram import is_spectrogram
from lgss_jax.training import bagging, fine_tuning, hosts
from lgss_jax.training.input.dataset import open_dataset
from lgss_jax.training.loop import Trainer, fit
from lgss_jax.training.settings import checked_config, grouping_of
from lgss_jax.training.step import Learner, initial_variables
from lgss_jax.training.validation import HeldOut, choose_decision
from lgss_jax.training.workdir import HISTORY_FILE, claim

_FEWEST_TO_RECALIBRATE = (
    20  # Validation boundaries. With fewer, a fine-tuned model keeps its source's choices.
)


def train(config: ConfigDict, workdir: str | Path) -> SceneModel:
    """Trains the run in `workdir`, or resumes it, or finds it complete.

    Args:
      config: As `load_config` gives it.
      workdir: A local folder for the record, checkpoints, logs and `model.npz`.

    Returns:
      The kept epoch's model, with its calibration and grouping chosen on the validation films.

    Raises:
      InputError: For a bad config or film, a loss that is not finite, or a workdir that holds another run.
    """
    return train_together([(config, workdir)])[0]


def train_together(jobs: Sequence[tuple[ConfigDict, str | Path]]) -> list[SceneModel]:
    """`train` for each config and workdir, with their steps side by side. All have the same `bags`."""
    runs = [_Run(config, local_path(workdir)) for config, workdir in jobs]
    with contextlib.ExitStack() as claims:
        for run in runs:
            claims.enter_context(claim(run.workdir, run.record()))
        unfinished = [run for run in runs if not hosts.on_leader((run.workdir / MODEL_FILE).exists)]
        for bag in range(runs[0].config.bags if unfinished else 0):
            with contextlib.ExitStack() as stack:
                if bag == 0:
                    stack.enter_context(beside(unfinished[0].rehearse_validation))
                trainers = [run.trainer(bag, stack) for run in unfinished]
                fit(trainers)
            for run, trainer in zip(unfinished, trainers, strict=True):
                run.keep(trainer)
        return [run.finish() if run in unfinished else run.saved_model() for run in runs]


class _Run:
    """Everything that can be refused is refused on construction, before the workdir is touched."""

    def __init__(self, config: ConfigDict, workdir: Path) -> None:
        config = checked_config(config)
        self._source = fine_tuning.load_source(config.init, workdir) if config.init else None
        self.config = config = fine_tuning.matched_to(self._source, config) if self._source else config
        self.workdir, self._spec = workdir, config.model.to_dict()
        module = build_module(self._spec)
        Learner.from_config(config, module)
        if self._source and self._source.members > 1:
            module = Ensemble(module, self._source.members)
        self._dataset = open_dataset(config, module)
        self._bags = bagging.bags_of(self._dataset)
        self._warn_of_idle_weights()
        self._model = SceneModel(
            spec=as_record(self._spec),
            module=module,
            variables={},
            schema=self._dataset.schema,
            grouping=grouping_of(config),
            modalities=tuple(config.data.modalities),
            any_length=takes_any_length(module),
        )
        self._start = (
            fine_tuning.starting_weights(config.init, self._source, self._model) if self._source else {}
        )
        self._members: list[HeldOut] = []

    def _warn_of_idle_weights(self) -> None:
        """A slip in a modality's name leaves it at the default weight."""
        module, modalities = self._dataset.module, self._dataset.schema.shapes
        weights = module.weights if isinstance(module, LGSS) else {}
        for name in sorted(weights.keys() - modalities.keys() - PAPER_WEIGHTS.keys()):
            log.warning("model.weights.%s has no effect: the run has %s", name, ", ".join(modalities))

    def record(self) -> Record:
        splits, facts = self._dataset.splits, self._dataset.facts
        settings = as_record(self.config)
        settings["data"]["path"] = str(Path(self.config.data.path).resolve())
        seen = dict(self._source.seen) if self._source else {}
        for film in splits["train"] + splits["val"]:
            seen |= dict.fromkeys(facts[film.name].fingerprints, film.name)
        return {
            "config": settings,
            "code": code_in(self.config.to_dict()),
            "init": fine_tuning.weights_checksum(self.config.init),
            "modalities": self._dataset.schema.shapes,
            "films": {
                split: {film.name: facts[film.name].checksums for film in films}
                for split, films in splits.items()
            },
            "seen": seen,
        }

    def rehearse_validation(self) -> None:
        """Compiles the network's inference and the grouping, which need not wait for the step to compile."""
        model, shapes = self._model, self._model.schema.shapes
        # Spectrograms would need too much memory beside a step, and hosts must compile in the same order.
        if any(map(is_spectrogram, shapes.values())) or jax.process_count() > 1:
            return
        weights = jax.eval_shape(lambda: initial_variables(model.module, tuple(shapes.items()), 0))
        zeros = jax.tree.map(lambda array: np.zeros(array.shape, array.dtype), weights)
        film = model.accept(self._bags[0].splits["val"][0].load())
        next(local_log_odds(model.module, zeros, [film.part(0, 1)], model.any_length))
        prepare_grouping(film, model.grouping)

    def trainer(self, bag: int, stack: contextlib.ExitStack) -> Trainer:
        folder = self.workdir / f"member{bag}" if len(self._bags) > 1 else self.workdir
        return Trainer(self._bags[bag].config, folder, self._model, self._bags[bag], self._start, stack)

    def keep(self, trainer: Trainer) -> None:
        history = {"kept": trainer.progress.kept(self.config.keep), "epochs": trainer.progress.history}
        hosts.on_leader(lambda: write_json(trainer.folder / HISTORY_FILE, history))
        log.info("Kept epoch %d", trainer.progress.kept(self.config.keep)["epoch"])
        member = dataclasses.replace(self._model, variables=trainer.best)
        self._members.append(HeldOut(member, trainer.dataset.splits["val"]))

    def finish(self) -> SceneModel:
        model, source = bagging.joined([member.model for member in self._members]), self._source
        if source and source.grouping and self._dataset.count("val", 1) < _FEWEST_TO_RECALIBRATE:
            log.info(
                "Too few validation boundaries to choose thresholds; keeping those of %s", self.config.init
            )
            model = dataclasses.replace(
                model, decision=source.decision, grouping=model.grouping and source.grouping
            )
        else:
            model = choose_decision(model, self._members, self.config.grouping.cohesion)
        if holds_code(self._spec):
            model = dataclasses.replace(
                model, trace=Trace.of(self._spec, model.module, model.variables, model.schema)
            )
        hosts.on_leader(lambda: model.save(self.workdir / MODEL_FILE))
        return model

    def saved_model(self) -> SceneModel:
        log.info("%s: training is already complete", self.workdir)
        return SceneModel.load(self.workdir, self._spec)
