"""A training run from config to model file."""

import copy
import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
from flax import traverse_util
from ml_collections import ConfigDict

from lgss_jax.config import as_record
from lgss_jax.data.splits import deal_folds
from lgss_jax.errors import InputError
from lgss_jax.models.ensemble import Ensemble, film_preparer
from lgss_jax.scenes.model import MODEL_FILE, SceneModel
from lgss_jax.scenes.networks import build_module
from lgss_jax.support.files import write_json
from lgss_jax.support.progress import log
from lgss_jax.training import hosts, validation
from lgss_jax.training.input.dataset import Dataset, Splits, configured_splits, open_dataset
from lgss_jax.training.loop import fit
from lgss_jax.training.settings import check_config, grouping_of
from lgss_jax.training.step import initial_state
from lgss_jax.training.workdir import claim

_FEWEST_TO_RECALIBRATE = 20


def train(config: ConfigDict, workdir: str | Path, splits: Splits | None = None) -> SceneModel:
    """Trains, or resumes, the run in `workdir`. Returns the best epoch's model, also saved there.

    `splits` gives the films, in place of `config.data.path`.
    """
    workdir = Path(workdir)
    check_config(config)
    module = build_module(config.model.to_dict())
    dataset = open_dataset(config, film_preparer(module), splits)
    record = as_record(config)
    record["data"]["path"] = str(Path(config.data.path).resolve())
    model = SceneModel(
        record["model"],
        module,
        None,
        dataset.schema,
        grouping=grouping_of(config),
        modalities=tuple(config.data.modalities),
    )
    source = SceneModel.load(config.init, config.model.to_dict()) if config.init else None
    start = _initial_variables(config, source, model) if source else {}
    with claim(
        workdir, {"config": record, "modalities": dataset.schema.shapes, "films": dataset.as_record()}
    ):
        if hosts.on_leader((workdir / MODEL_FILE).exists):
            log.info("%s: training is already complete", workdir)
            return SceneModel.load(workdir, config.model.to_dict())
        judges = []
        for folder, bag_config, bag in _bags(config, workdir, dataset, splits):
            progress, variables = fit(bag_config, folder, model, bag, start)
            log.info("Kept epoch %d", progress.kept(config.keep)["epoch"])
            history = {"kept": progress.kept(config.keep), "epochs": progress.history}
            hosts.on_leader(functools.partial(write_json, folder / "history.json", history))
            judges.append((dataclasses.replace(model, variables=variables), bag.splits["val"]))
        model = _joined([judge for judge, _ in judges])
        if source and source.grouping and dataset.val_boundaries < _FEWEST_TO_RECALIBRATE:
            log.info("Too few validation boundaries to choose thresholds; keeping those of %s", config.init)
            model = dataclasses.replace(
                model, decision=source.decision, grouping=model.grouping and source.grouping
            )
        else:
            model = validation.choose_decision(model, judges, config.grouping.cohesion)
        hosts.on_leader(functools.partial(model.save, workdir / MODEL_FILE))
        return model


def _bags(
    config: ConfigDict, workdir: Path, dataset: Dataset, splits: Splits | None
) -> Iterator[tuple[Path, ConfigDict, Dataset]]:
    """Each member's folder, config and data. Together they validate on every film once."""
    if config.bags == 1:
        yield workdir, config, dataset
        return
    splits = splits or configured_splits(config.data)
    pool = splits["train"] + splits["val"]
    if len(pool) < config.bags:
        raise InputError(
            f"{config.data.path}: {len(pool)} films are too few for bags={config.bags}; lower it"
        )
    prepare = film_preparer(build_module(config.model.to_dict()))
    for number, val in enumerate(deal_folds(pool, config.bags, config.seed)):
        member = copy.deepcopy(config)
        member.seed = (config.seed * config.bags + number) % 2**32
        bag = {"train": [film for film in pool if film not in val], "val": val}
        yield workdir / f"member{number}", member, open_dataset(member, prepare, bag)


def _joined(members: list[SceneModel]) -> SceneModel:
    if len(members) == 1:
        return members[0]
    stacked = jax.tree.map(lambda *arrays: np.stack(arrays), *(member.variables for member in members))
    return dataclasses.replace(
        members[0],
        spec={**members[0].spec, "members": len(members)},
        module=Ensemble(members[0].module, len(members)),
        variables={collection: {"member": tree} for collection, tree in stacked.items()},
    )


def _initial_variables(
    config: ConfigDict, source: SceneModel, model: SceneModel
) -> dict[tuple[str, ...], np.ndarray]:
    """The weights of `config.init` by path. Branches that it lacks start afresh; any that it has must fit."""
    shapes = jax.eval_shape(
        lambda: initial_state.__wrapped__(model.module, tuple(model.schema.shapes.items()), 0)
    )
    wanted, given = (traverse_util.flatten_dict(tree) for tree in (shapes.variables, source.variables))
    shared = {path: given[path] for path in wanted if path in given}
    if not shared:
        raise InputError(
            f"{config.init}: shares no weights with this config's model; it is {dict(source.spec)}"
        )
    for path, array in shared.items():
        if array.shape != wanted[path].shape:
            raise InputError(
                f"{config.init}: {'/'.join(path)} is {array.shape}, but here it is {wanted[path].shape}"
            )
    for name, encoder in source.schema.encoders.items():
        if model.schema.encoders.get(name, encoder) != encoder:
            raise InputError(f"{config.init}: has '{name}' from {encoder}, not {model.schema.encoders[name]}")
    log.info("Starting from %d of %d arrays of %s", len(shared), len(wanted), config.init)
    return shared
