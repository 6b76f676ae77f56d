"""A run's films: split, checked against each other and fingerprinted before any training."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int
from ml_collections import ConfigDict

from lgss_jax.data.film_ref import FilmRef
from lgss_jax.data.schema import Schema
from lgss_jax.data.splits import split_films
from lgss_jax.errors import InputError
from lgss_jax.film import UNKNOWN, Film
from lgss_jax.metrics import required_labels
from lgss_jax.support.files import checksum
from lgss_jax.training import hosts
from lgss_jax.training.input import augmentation

Splits = dict[str, list[FilmRef]]
_KEPT_IN_MEMORY = 2**26  # With so little, reading it for each validation would cost more than the epoch.


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Features stay on disk until a film is loaded.

    Attributes:
      examples: What the network trains on: the training films, or views of them, prepared for it.
      labels: Each example's.
      schema: Of the examples.
      checksums: Of each film's content and labels, by name.
    """

    splits: Splits
    examples: list[Callable[[], Film]]
    labels: list[Int[np.ndarray, " cut"]]
    schema: Schema
    checksums: dict[str, list[int]]
    val_boundaries: int

    @property
    def size_in_bytes(self) -> int:
        return (
            4 * sum(len(cuts) + 1 for cuts in self.labels) * sum(map(math.prod, self.schema.shapes.values()))
        )

    def as_record(self) -> dict[str, Any]:
        return {
            split: {film.name: self.checksums[film.name] for film in films}
            for split, films in self.splits.items()
        }


def configured_splits(data: ConfigDict) -> Splits:
    if not data.path:
        raise InputError("no data: give --config.data.path=FOLDER")
    return split_films(data.path, data.folds, data.fold, data.split_seed)


def open_dataset(
    config: ConfigDict, prepare: Callable[[Film], Film] | None = None, splits: Splits | None = None
) -> Dataset:
    """Reads every film once, so that a bad one stops the run before it has cost anything.

    `prepare` turns any film into the network's input; without it, all must have the same modalities.
    """
    data = config.data
    splits = {
        split: [
            film._replace(load=functools.partial(_load, film, tuple(data.modalities), data.made_up_labels))
            for film in films
        ]
        for split, films in (splits or configured_splits(data)).items()
    }
    for split in ("train", "val"):
        if not splits[split]:
            raise InputError(f"{data.path}: the {split} split is empty")
    films = [film for members in splits.values() for film in members]
    schema = Schema.of(prepare(films[0].load()) if prepare else films[0].load())

    def survey(share: Sequence[FilmRef]) -> Iterator[dict[str, Any]]:
        for film in (ref.load() for ref in share):
            if not film.features:
                raise film.error("holds no features")
            if not prepare:
                schema.match(film, films[0].origin)
            labels = required_labels(film)
            content = checksum(film.shots, *film.features.values(), *film.present.values())
            yield {
                "labels": labels.tolist(),
                "checksum": [content, checksum(labels)],
                "by": dict(film.encoders),
                "bytes": sum(rows.nbytes for rows in film.features.values()),
            }

    facts = dict(zip((film.name for film in films), hosts.share_out(survey, films), strict=True))
    if not prepare:
        _refuse_mixed_encoders(films, facts, schema)
    _refuse_copies(splits, facts)
    for split in ("train", "val"):
        if all(set(facts[film.name]["labels"]) <= {UNKNOWN} for film in splits[split]):
            raise InputError(f"{data.path}: the {split} split has no labelled cut")
    if sum(fact["bytes"] for fact in facts.values()) < _KEPT_IN_MEMORY:
        splits = {
            split: [film._replace(load=functools.cache(film.load)) for film in members]
            for split, members in splits.items()
        }
    examples = [
        _example(config, film, np.array(facts[film.name]["labels"], np.int8), (number, view), prepare)
        for number, film in enumerate(splits["train"])
        for view in range(data.views)
    ]
    loaders, labels = map(list, zip(*examples, strict=True))
    checksums = {name: fact["checksum"] for name, fact in facts.items()}
    val_boundaries = sum(facts[film.name]["labels"].count(1) for film in splits["val"])
    return Dataset(splits, loaders, labels, schema, checksums, val_boundaries)


def _load(ref: FilmRef, modalities: tuple[str, ...], made_up_labels: bool) -> Film:
    film = ref.load().with_modalities(modalities) if modalities else ref.load()
    if made_up_labels:
        return augmentation.reordered(
            film, *augmentation.spliced(np.random.default_rng(len(film)), np.zeros(len(film) - 1, int))
        )
    return film


def _example(
    config: ConfigDict,
    ref: FilmRef,
    labels: np.ndarray,
    key: tuple[int, int],
    prepare: Callable[[Film], Film] | None,
) -> tuple[Callable[[], Film], np.ndarray]:
    """View `key[1]` of a film, and its labels. View 0 is the film itself."""
    seed, order = [config.seed, *key], None
    if key[1]:
        order, labels = augmentation.rearranged(np.random.default_rng(seed), labels)

    def load() -> Film:
        film = ref.load()
        if order is not None:
            film = augmentation.reordered(film, order, labels)
            film = augmentation.reencoded(np.random.default_rng([*seed, 1]), film) if prepare else film
        return prepare(film) if prepare else film

    return load, labels


def _refuse_mixed_encoders(films: list[FilmRef], facts: dict[str, Any], schema: Schema) -> None:
    """Also completes `schema` with encoders that the first film did not name."""
    for film in films:
        for modality, encoder in facts[film.name]["by"].items():
            if (usual := schema.encoders.setdefault(modality, encoder)) != encoder:
                raise InputError(
                    f"{film.origin}: '{modality}' was made by {encoder}, and elsewhere by {usual}"
                )


def _refuse_copies(splits: Splits, facts: dict[str, Any]) -> None:
    seen: dict[tuple[int, int], tuple[str, FilmRef]] = {}
    for split, films in splits.items():
        for film in films:
            identity = facts[film.name]["checksum"][0], len(facts[film.name]["labels"])
            other_split, other = seen.setdefault(identity, (split, film))
            if other_split != split:
                raise InputError(f"{film.origin} ({split}) is a copy of {other.origin} ({other_split})")
