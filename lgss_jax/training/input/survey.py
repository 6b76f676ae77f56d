"""A first reading of every film, so that a bad one stops a run before it has cost anything."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from lgss_jax.data.film_ref import FilmRef
from lgss_jax.data.schema import Schema
from lgss_jax.errors import InputError
from lgss_jax.features.identity import same_encoder
from lgss_jax.film import Film
from lgss_jax.metrics import required_labels
from lgss_jax.scenes.similarity import content_modalities
from lgss_jax.support.files import checksum
from lgss_jax.training import hosts
from lgss_jax.training.leaks import fingerprints, original_of

Splits = dict[str, list[FilmRef]]


class Facts(NamedTuple):
    """About one film, as data that hosts can exchange. `checksums` are of its content and its labels."""

    labels: list[int]
    checksums: list[int]
    fingerprints: list[str]
    encoders: dict[str, str]
    size_in_bytes: int
    modalities: int


def content_checksum(film: Film) -> int:
    return checksum(film.shots, *film.features.values(), *film.present.values())


def survey(splits: Splits, schema: Schema | None) -> dict[str, Facts]:
    """Each film's facts by name. All must match `schema`, if given, which gains the encoders they name."""
    films = [film for members in splits.values() for film in members]

    def read(share: Sequence[FilmRef]) -> Iterator[Facts]:
        for ref in share:
            film = ref.load()
            if not film.features:
                raise film.error("holds no features")
            if schema:
                schema.match(film, films[0].origin)
            labels = required_labels(film)
            size = sum(rows.nbytes for rows in film.features.values())
            checksums = [content_checksum(film), checksum(labels)]
            modalities = len(content_modalities(film))
            yield Facts(labels.tolist(), checksums, fingerprints(film), dict(film.encoders), size, modalities)

    facts = {film.name: Facts(*row) for film, row in zip(films, hosts.share_out(read, films), strict=True)}
    if schema:
        _refuse_mixed_encoders(films, facts, schema)
    _refuse_copies(splits, facts)
    return facts


def _refuse_mixed_encoders(films: list[FilmRef], facts: Mapping[str, Facts], schema: Schema) -> None:
    for film in films:
        for modality, encoder in facts[film.name].encoders.items():
            usual = schema.encoders.setdefault(modality, encoder)
            if not same_encoder(usual, encoder):
                raise InputError(
                    f"{film.origin}: '{modality}' was made by {encoder}, and elsewhere by {usual}"
                )


def _refuse_copies(splits: Splits, facts: Mapping[str, Facts]) -> None:
    in_earlier_splits: dict[str, str] = {}
    for split, films in splits.items():
        for film in films:
            if original := original_of(facts[film.name].fingerprints, in_earlier_splits):
                raise InputError(f"{film.origin} ({split}) is a copy of {original}")
        for film in films:
            in_earlier_splits |= dict.fromkeys(facts[film.name].fingerprints, f"{film.origin} ({split})")
