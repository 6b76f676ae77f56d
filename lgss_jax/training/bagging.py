"""Ensembles: each bag of films trains a member, and together they validate on every film once."""

import dataclasses
from collections.abc import Sequence

import jax
import numpy as np

from lgss_jax.config import copy_config
from lgss_jax.data.splits import deal_folds
from lgss_jax.errors import InputError
from lgss_jax.models.ensemble import Ensemble, member_count, member_of
from lgss_jax.models.inputs import Variables
from lgss_jax.scenes.model import SceneModel
from lgss_jax.training.input.dataset import Dataset

_SEEDS = 2**32


def bags_of(dataset: Dataset) -> list[Dataset]:
    """Each member's films, with a seed of its own."""
    config, pool = dataset.config, dataset.splits["train"] + dataset.splits["val"]
    if config.bags == 1:
        return [dataset]
    if len(pool) < config.bags:
        raise InputError(
            f"{config.data.path}: {len(pool)} films are too few for bags={config.bags}; lower it"
        )
    bags = []
    for number, val in enumerate(deal_folds(pool, config.bags, config.seed)):
        own = copy_config(config)
        own.seed = (config.seed * config.bags + number) % _SEEDS
        splits = {"train": [film for film in pool if film not in val], "val": val}
        bags.append(dataclasses.replace(dataset, config=own, splits=splits))
        bags[-1].require_labels()
    return bags


def _stacked(model: SceneModel) -> Variables:
    """The variables of the model's members along a leading axis. A single network is one member."""
    if isinstance(model.module, Ensemble):
        return {collection: tree["member"] for collection, tree in model.variables.items()}
    return jax.tree.map(lambda array: array[None], model.variables)


def joined(models: Sequence[SceneModel]) -> SceneModel:
    """One ensemble of the models. If they are ensembles, it has all their members."""
    if len(models) == 1:
        return models[0]
    variables = jax.tree.map(lambda *arrays: np.concatenate(arrays), *map(_stacked, models))
    return dataclasses.replace(
        models[0],
        module=Ensemble(member_of(models[0].module), sum(member_count(model.module) for model in models)),
        variables={collection: {"member": tree} for collection, tree in variables.items()},
    )
