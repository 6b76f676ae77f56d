"""A run's films, and the examples that its network trains on."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import numpy as np
from jaxtyping import Float, Int
from ml_collections import ConfigDict

from lgss_jax.data.film_ref import FilmRef
from lgss_jax.data.schema import Schema
from lgss_jax.data.splits import split_films
from lgss_jax.errors import InputError
from lgss_jax.film import Film
from lgss_jax.grouping.films import padded_size
from lgss_jax.grouping.objective import scene_scores
from lgss_jax.grouping.super_shots import BAND
from lgss_jax.scenes.networks import network_input, takes_any_features
from lgss_jax.scenes.similarity import content_modalities, shot_vectors
from lgss_jax.support.compilation import tuned_jit
from lgss_jax.training.input import augmentation
from lgss_jax.training.input.survey import Facts, Splits, survey
from lgss_jax.training.objective import Objective
from lgss_jax.training.step import SPANS

_KEPT_IN_MEMORY = 2**28  # With so little, reading it for each validation would cost more than keeping it.
_BYTES_PER_VALUE = 4

_scene_scores = tuned_jit(scene_scores, static_argnums=1)


class Example(NamedTuple):
    """A training film, or an augmented copy, as the network's input. Its features are read only by `load`."""

    load: Callable[[], Film]
    labels: Int[np.ndarray, " cut"]


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Films that have been read once and checked against each other.

    Attributes:
      facts: About each film, by its name.
      schema: Of the module's input.
    """

    config: ConfigDict
    module: nn.Module
    splits: Splits
    facts: dict[str, Facts]
    schema: Schema

    @functools.cached_property
    def examples(self) -> list[Example]:
        """Each training film, then its `data.views` - 1 augmented copies."""
        films, copies = enumerate(self.splits["train"]), range(self.config.data.views)
        return [self._example(film, number, copy) for number, film in films for copy in copies]

    @property
    def labels(self) -> list[Int[np.ndarray, " cut"]]:
        return [example.labels for example in self.examples]

    @functools.cached_property
    def _span_band(self) -> int:
        """How many of the grouping's scores the loss needs for each shot."""
        needs_spans = "spans" in Objective.from_config(self.config).needs
        return min(BAND, self.module.window + 1) if needs_spans else 0

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the examples' modalities, per shot."""
        return {**self.schema.shapes, SPANS: (self._span_band,)} if self._span_band else self.schema.shapes

    @property
    def bytes_per_shot(self) -> int:
        return _BYTES_PER_VALUE * sum(map(math.prod, self.shapes.values()))

    @property
    def size_in_bytes(self) -> int:
        return self.bytes_per_shot * sum(len(cuts) + 1 for cuts in self.labels)

    @property
    def class_counts(self) -> Float[np.ndarray, " 2"]:
        return np.array([self.count("train", label) for label in (0, 1)], np.float32)

    def count(self, split: str, label: int) -> int:
        return sum(self.facts[film.name].labels.count(label) for film in self.splits[split])

    def require_labels(self) -> None:
        for split in ("train", "val"):
            if not self.count(split, 0) + self.count(split, 1):
                raise InputError(f"{self.config.data.path}: the {split} split has no labelled cut")

    def _example(self, ref: FilmRef, number: int, copy: int) -> Example:
        labels, seed = np.array(self.facts[ref.name].labels, np.int8), [self.config.seed, number, copy]
        edit = augmentation.rearranged(np.random.default_rng(seed), labels) if copy else None

        def load() -> Film:
            film = ref.load()
            if edit is not None:
                film = augmentation.edited(film, edit)
                if takes_any_features(self.module):
                    film = augmentation.with_feature_dropout(np.random.default_rng([*seed, 1]), film)
            inputs = network_input(self.module, film, _most_modalities(self.facts))
            if self._span_band:
                return inputs.replace(features={**inputs.features, SPANS: self._spans(film)})
            return inputs

        return Example(load, labels if edit is None else edit.labels)

    def _spans(self, film: Film) -> Float[np.ndarray, "shot band"]:
        grouping = self.config.grouping
        vectors = np.pad(shot_vectors(film), ((0, padded_size(len(film)) - len(film)), (0, 0)))
        scores = _scene_scores(vectors, self._span_band, grouping.cohesion[0], grouping.length_penalty)
        return np.asarray(scores)[: len(film)]


def configured_splits(data: ConfigDict) -> Splits:
    """The films of `config.data`, which load with only its modalities."""
    if not data.path:
        raise InputError("no data: give --config.data.path=FOLDER")
    splits = split_films(data.path, data.folds, data.fold, data.split_seed)
    if data.modalities:
        splits = _with_loaders(splits, lambda load: lambda: load().with_modalities(data.modalities))
    return splits


def _with_loaders(splits: Splits, change: Callable[[Callable[[], Film]], Callable[[], Film]]) -> Splits:
    return {
        split: [film._replace(load=change(film.load)) for film in films] for split, films in splits.items()
    }


def _without_cut_evidence(load: Callable[[], Film]) -> Film:
    """A network on raw features would take it for a description of the shot, so it gets it only by name."""
    film = load()
    return film.with_modalities(content_modalities(film))


def _with_made_up_labels(load: Callable[[], Film]) -> Film:
    film = load()
    return augmentation.edited(film, augmentation.spliced(np.random.default_rng(len(film)), len(film)))


def _most_modalities(facts: dict[str, Facts]) -> int:
    return max(film.modalities for film in facts.values())


def open_dataset(config: ConfigDict, module: nn.Module, splits: Splits | None = None) -> Dataset:
    """Reads and checks every film. `splits` stands in for `config.data.path`."""
    splits = splits or configured_splits(config.data)
    if not config.data.modalities and not takes_any_features(module):
        splits = _with_loaders(splits, lambda load: functools.partial(_without_cut_evidence, load))
    if config.data.made_up_labels:
        splits = _with_loaders(splits, lambda load: functools.partial(_with_made_up_labels, load))
    for split in ("train", "val"):
        if not splits[split]:
            raise InputError(f"{config.data.path}: the {split} split is empty; give it some of the films")
    if takes_any_features(module):
        facts = survey(splits, None)
        schema = Schema.of(network_input(module, splits["train"][0].load(), _most_modalities(facts)))
    else:
        schema = Schema.of(splits["train"][0].load())
        facts = survey(splits, schema)
    if sum(film.size_in_bytes for film in facts.values()) < _KEPT_IN_MEMORY:
        splits = _with_loaders(splits, functools.cache)
    dataset = Dataset(config, module, splits, facts, schema)
    dataset.require_labels()
    return dataset
