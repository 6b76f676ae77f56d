"""Simulated films, to pretrain on."""

import functools
from pathlib import Path

import numpy as np

from lgss_jax.data.film_ref import FilmRef
from lgss_jax.errors import InputError
from lgss_jax.film import Film

from ._builder import FilmBuilder

_FILMS = 500
_TENTH_SPLITS = {1: "val", 2: "test"}  # By a film's number modulo 10. The others train.
_CLIP_CHANCE = 0.3
_FILM_SHOTS = (30, 4000)  # Evenly spread in the log.
_MOST_CLIP_SHOTS = 100


class Simulated(FilmBuilder):
    """Synthetic films and clips from lgss-jax's simulator: features, shot lengths and scenes, no pictures."""

    OPTIONS = ("films",)
    NEEDS_SOURCE = False

    def find_films(self, source: Path) -> dict[str, list[FilmRef]]:
        count = self.options.get("films", _FILMS)
        if count < 1:
            raise InputError(f"a simulated dataset needs at least one film, not {count}")
        splits: dict[str, list[FilmRef]] = {"train": [], "val": [], "test": []}
        for seed in range(count):
            name, load = f"simulated_{seed:05d}", functools.partial(_film, seed)
            splits[_TENTH_SPLITS.get(seed % 10, "train")].append(FilmRef(name, name, load))
        return splits


def _film(seed: int) -> Film:
    from lgss_jax.simulation.films import simulated_film  # JAX is slow to import.

    random = np.random.default_rng(seed)
    if random.random() < _CLIP_CHANCE:
        return simulated_film(seed, _MOST_CLIP_SHOTS, clip=True)
    return simulated_film(seed, round(np.exp(random.uniform(*np.log(_FILM_SHOTS)))))
