"""A run's films: split, checked against each other and fingerprinted before any training."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int
from ml_collections import ConfigDict

from lgss_jax.errors import InputError
from lgss_jax.files import checksum
from lgss_jax.film import UNKNOWN, Film
from lgss_jax.metrics import required_labels
from lgss_jax.schema import Schema
from lgss_jax.splits import FilmRef, split_films
from lgss_jax.training import hosts


@dataclasses.dataclass(frozen=True)
class Dataset:
    """`labels` and `checksums` are by film name. Features stay on disk until a film is loaded."""

    splits: dict[str, list[FilmRef]]
    schema: Schema
    labels: dict[str, Int[np.ndarray, " cut"]]
    checksums: dict[str, list[int]]

    def size_in_bytes(self, split: str) -> int:
        shots = sum(len(self.labels[film.name]) + 1 for film in self.splits[split])
        return 4 * shots * sum(map(math.prod, self.schema.shapes.values()))

    def as_record(self) -> dict[str, Any]:
        return {
            split: {film.name: self.checksums[film.name] for film in films}
            for split, films in self.splits.items()
        }


def open_dataset(data: ConfigDict) -> Dataset:
    """Reads every film once, so that a bad one stops the run before it has cost anything."""
    if not data.path:
        raise InputError("no data: give --config.data.path=FOLDER")
    splits = split_films(data.path, data.folds, data.fold, data.split_seed)
    for split in ("train", "val"):
        if not splits[split]:
            raise InputError(f"{data.path}: the {split} split is empty")
    if wanted := tuple(data.modalities):
        splits = {
            split: [film._replace(load=functools.partial(_load_only, film, wanted)) for film in films]
            for split, films in splits.items()
        }
    films = [film for members in splits.values() for film in members]
    schema = Schema.of(films[0].load())
    if not schema.shapes:
        raise InputError(f"{films[0].origin}: holds no features")

    def survey(share: Sequence[FilmRef]) -> Iterator[dict[str, Any]]:
        for film in (ref.load() for ref in share):
            schema.match(film, films[0].origin)
            labels = required_labels(film)
            content = checksum(film.shots, *film.features.values(), *film.present.values())
            yield {
                "labels": labels.tolist(),
                "checksum": [content, checksum(labels)],
                "by": dict(film.encoders),
            }

    facts = dict(zip((film.name for film in films), hosts.share_out(survey, films), strict=True))
    _refuse_mixed_encoders(films, facts, schema)
    _refuse_copies(splits, facts)
    labels = {name: np.array(fact["labels"], np.int8) for name, fact in facts.items()}
    for split in ("train", "val"):
        if all((labels[film.name] == UNKNOWN).all() for film in splits[split]):
            raise InputError(f"{data.path}: the {split} split has no labelled cut")
    return Dataset(splits, schema, labels, {name: fact["checksum"] for name, fact in facts.items()})


def _load_only(film: FilmRef, modalities: tuple[str, ...]) -> Film:
    return film.load().with_modalities(modalities)


def _refuse_mixed_encoders(films: list[FilmRef], facts: dict[str, Any], schema: Schema) -> None:
    """Also completes `schema` with encoders that the first film did not name."""
    for film in films:
        for modality, encoder in facts[film.name]["by"].items():
            if (usual := schema.encoders.setdefault(modality, encoder)) != encoder:
                raise InputError(
                    f"{film.origin}: '{modality}' was made by {encoder}, and elsewhere by {usual}"
                )


def _refuse_copies(splits: dict[str, list[FilmRef]], facts: dict[str, Any]) -> None:
    seen: dict[tuple[int, int], tuple[str, FilmRef]] = {}
    for split, films in splits.items():
        for film in films:
            identity = facts[film.name]["checksum"][0], len(facts[film.name]["labels"])
            other_split, other = seen.setdefault(identity, (split, film))
            if other_split != split:
                raise InputError(f"{film.origin} ({split}) is a copy of {other.origin} ({other_split})")
