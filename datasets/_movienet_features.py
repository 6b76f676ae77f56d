"""MovieNet's features as others computed them: those released with LGSS, and MASRC's."""

import abc
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from jaxtyping import Float

from lgss_jax.errors import InputError
from lgss_jax.support.pickles import load_pickle
from lgss_jax.support.progress import log

from ._array_files import read_npy

ShotRows = dict[int, Float[np.ndarray, "..."]]
"""One modality of one film, by shot number. Shots may be missing."""


class FeatureSource(Protocol):
    """Where a dataset's features come from."""

    @property
    def encoders(self) -> dict[str, str]:
        """What made each modality, where that is known."""

    def has(self, film: str) -> bool:
        """Whether there is anything for this film. Nothing slow is done."""

    def read(self, film: str) -> dict[str, ShotRows]:
        """The film's rows of every modality."""

    def shape(self, modality: str) -> tuple[int, ...]:
        """Of a row, for a film that has none."""

    def origin(self, modality: str, film: str) -> str:
        """Where those rows lie, for messages."""


class ModalityFiles(abc.ABC):
    """One modality of all the films."""

    encoder = ""

    def __init__(self, path: Path) -> None:
        self.path = path

    @abc.abstractmethod
    def has(self, film: str) -> bool: ...

    @abc.abstractmethod
    def read(self, film: str) -> ShotRows: ...

    @abc.abstractmethod
    def origin(self, film: str) -> str: ...


class FilePerShot(ModalityFiles):
    """FILM/shot_0003.npy"""

    def has(self, film: str) -> bool:
        return any((self.path / film).glob("shot_*.npy"))

    def read(self, film: str) -> ShotRows:
        rows: ShotRows = {}
        for path in sorted((self.path / film).glob("shot_[0-9]*.npy")):
            number = path.stem.removeprefix("shot_")
            if not number.isdecimal():
                raise InputError(f"{path}: not named after a shot, as shot_0003.npy is")
            row = read_npy(path).squeeze()
            first = next(iter(rows.values()), row)
            if row.shape != first.shape:
                raise InputError(f"{path}: has width {row.shape}, but the shots before have {first.shape}")
            rows[int(number)] = row
        return rows

    def origin(self, film: str) -> str:
        return str(self.path / film)


class PicklePerFilm(ModalityFiles):
    """FILM.pkl, a dict from "0003" to vectors."""

    def has(self, film: str) -> bool:
        return (self.path / f"{film}.pkl").exists()

    def read(self, film: str) -> ShotRows:
        if not self.has(film):
            return {}
        return _mean_vectors(load_pickle(self.path / f"{film}.pkl"), self.origin(film))

    def origin(self, film: str) -> str:
        return str(self.path / f"{film}.pkl")


class PickleOfAllFilms(ModalityFiles):
    """A dict from film to a dict from "0003" to a vector. A pickle can only be read whole."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        # Other features of this width, such as our own ResNet-50's, must not pass for these.
        self.encoder = f"MASRC's {path.name}"

    @functools.cached_property
    def _films(self) -> Mapping[str, object]:
        log.info("Reading %s", self.path)
        contents = load_pickle(self.path)
        if not isinstance(contents, Mapping):
            raise InputError(f"{self.path}: not a dict from films to their shots' vectors")
        return contents

    def has(self, film: str) -> bool:
        return film in self._films

    def read(self, film: str) -> ShotRows:
        return _mean_vectors(self._films.get(film, {}), self.origin(film))

    def origin(self, film: str) -> str:
        return f"{self.path} ({film})"


def _mean_vectors(by_shot: object, origin: str) -> ShotRows:
    """A shot may have several vectors, one per person or keyframe, or none."""
    problem = InputError(f"{origin}: not a dict from shot numbers to vectors of one width")
    if not isinstance(by_shot, Mapping):
        raise problem
    rows: ShotRows = {}
    try:
        for shot, value in by_shot.items():
            vectors = np.asarray(value, np.float32).squeeze()
            if vectors.size:
                rows[int(shot)] = vectors.reshape(-1, vectors.shape[-1]).mean(axis=0)
    except (ValueError, TypeError, IndexError) as error:
        raise problem from error
    return rows


class StoredFeatures:
    """A `FeatureSource` of modalities that lie in files."""

    def __init__(self, files: Mapping[str, ModalityFiles], films: Sequence[str]) -> None:
        self._files = files
        self._shapes = {modality: _first_shape(own, films) for modality, own in files.items()}

    @property
    def encoders(self) -> dict[str, str]:
        return {modality: files.encoder for modality, files in self._files.items() if files.encoder}

    def has(self, film: str) -> bool:
        return any(files.has(film) for files in self._files.values())

    def read(self, film: str) -> dict[str, ShotRows]:
        return {modality: files.read(film) for modality, files in self._files.items()}

    def shape(self, modality: str) -> tuple[int, ...]:
        return self._shapes[modality]

    def origin(self, modality: str, film: str) -> str:
        return self._files[modality].origin(film)


def _first_shape(files: ModalityFiles, films: Sequence[str]) -> tuple[int, ...]:
    for film in films:
        for row in files.read(film).values():
            return row.shape
    raise InputError(f"{files.path}: holds no features of these films")
