"""A trained model with all that it needs to split films, and its file format."""

import dataclasses
import itertools
import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import flax.linen as nn
import numpy as np
from flax import traverse_util
from jaxtyping import Float

from lgss_jax.errors import InputError
from lgss_jax.files import atomic_path
from lgss_jax.film import Film
from lgss_jax.grouping.films import Grouping, group_films, shot_vectors
from lgss_jax.inference import local_log_odds
from lgss_jax.models.registry import BUILT_IN, build_module
from lgss_jax.schema import Schema

FORMAT_VERSION = 1
MODEL_FILE = "model.npz"
_FILMS_AT_ONCE = 4


@dataclasses.dataclass(frozen=True)
class Decision:
    """What was chosen on validation films to turn the network's output into cuts.

    Attributes:
      slope, intercept: Map the network's log-odds to calibrated ones.
      threshold: Without grouping, a cut with a higher calibrated probability is chosen.
      cut_bonus: Added to each cut's calibrated log-odds in the grouping.
    """

    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5
    cut_bonus: float = 0.0

    def calibrate(self, log_odds: Float[np.ndarray, " cut"]) -> Float[np.ndarray, " cut"]:
        return self.slope * log_odds + self.intercept


class Segmented(NamedTuple):
    """A film, without its features, with `scores` and `prediction` before and after grouping."""

    local: Film
    final: Film


@dataclasses.dataclass(frozen=True, eq=False)
class SceneModel:
    """The network, its weights, the features that it takes and how its output becomes scenes."""

    spec: Mapping[str, Any]
    module: nn.Module
    variables: Any
    schema: Schema
    decision: Decision = Decision()
    grouping: Grouping | None = dataclasses.field(default_factory=Grouping)

    def log_odds(self, films: Iterable[Film]) -> Iterator[tuple[Film, Float[np.ndarray, " cut"]]]:
        """Each film, reduced to the model's modalities, with its cuts' calibrated log-odds."""
        conformed = (self.schema.conform(film, "the model") for film in films)
        for film, odds in local_log_odds(self.module, self.variables, conformed):
            yield film, self.decision.calibrate(odds)

    def predict(self, films: Iterable[Film]) -> Iterator[Segmented]:
        scored = self.log_odds(films)
        while batch := list(itertools.islice(scored, _FILMS_AT_ONCE)):
            yield from self.decide(batch)

    def decide(self, scored: list[tuple[Film, Float[np.ndarray, " cut"]]]) -> list[Segmented]:
        """Thresholds, and groups, the output of `log_odds`."""
        local = []
        for film, odds in scored:
            if not np.isfinite(odds).all():
                raise film.error("the model's output is not finite; are the features on the scale it knows?")
            scores = np.exp(-np.logaddexp(0.0, -odds))
            local.append(film.without_features(scores=scores, prediction=scores > self.decision.threshold))
        if self.grouping is None:
            return [Segmented(film, film) for film in local]
        vectors = [shot_vectors(film, centre=self.grouping.objective != "paper") for film, _ in scored]
        grouped = group_films(vectors, [odds + self.decision.cut_bonus for _, odds in scored], self.grouping)
        return [Segmented(film, film.replace(**g._asdict())) for film, g in zip(local, grouped, strict=True)]

    def save(self, path: Path) -> None:
        header = {
            "version": FORMAT_VERSION,
            "model": self.spec,
            "schema": dataclasses.asdict(self.schema),
            "decision": dataclasses.asdict(self.decision),
            "grouping": self.grouping and dataclasses.asdict(self.grouping),
        }
        with atomic_path(path) as scratch:
            np.savez(
                scratch, header=json.dumps(header), **traverse_util.flatten_dict(self.variables, sep="/")
            )

    @classmethod
    def load(cls, path: str | Path, module: nn.Module | None = None) -> Self:
        """Reads a model file, or a workdir's. A file names no code: pass `module` if it is your own."""
        file = Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)
        if not file.is_file():
            raise InputError(f"{path}: no trained model here. If training was interrupted, run it again")
        try:
            with np.load(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(str(arrays.pop("header")))
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise InputError(f"{file}: truncated, damaged or not a model file") from error
        if header["version"] != FORMAT_VERSION:
            raise InputError(
                f"{file}: format version {header['version']} is not known here; upgrade lgss-jax"
            )
        if module is None and header["model"].get("module", "lgss") not in BUILT_IN:
            raise InputError(f"{file}: uses your module {header['model']['module']}; pass its --config too")
        shapes = {name: tuple(shape) for name, shape in header["schema"]["shapes"].items()}
        return cls(
            spec=header["model"],
            module=module or build_module(header["model"]),
            variables=traverse_util.unflatten_dict(arrays, sep="/"),
            schema=Schema(shapes, header["schema"]["encoders"]),
            decision=Decision(**header["decision"]),
            grouping=header["grouping"] and Grouping(**header["grouping"]),
        )
