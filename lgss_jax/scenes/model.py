"""A trained model with all that it needs to split films, and its file format."""

import collections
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

from lgss_jax.data.schema import Schema
from lgss_jax.errors import InputError
from lgss_jax.film import Film
from lgss_jax.grouping.settings import Grouping
from lgss_jax.models.ensemble import film_preparer
from lgss_jax.scenes.draft import Decision, Draft
from lgss_jax.scenes.inference import local_log_odds
from lgss_jax.scenes.networks import BUILT_IN, build_module
from lgss_jax.support.files import atomic_path

FORMAT_VERSION = 1
MODEL_FILE = "model.npz"
DEFAULT_MODEL = Path(__file__).parents[1] / "default_model.npz"
_FILMS_AT_ONCE = 4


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
    decision: Decision = dataclasses.field(default_factory=Decision)
    grouping: Grouping | None = dataclasses.field(default_factory=Grouping)
    modalities: tuple[str, ...] = ()  # Limits a model that takes any features.

    def log_odds(self, films: Iterable[Film]) -> Iterator[tuple[Film, Float[np.ndarray, " cut"]]]:
        """Each film, reduced to the model's modalities, with its cuts' calibrated log-odds."""
        prepare = film_preparer(self.module) or (lambda film: film)
        waiting: collections.deque[Film] = collections.deque()

        def inputs() -> Iterator[Film]:
            for film in map(self.accept, films):
                waiting.append(film)
                yield prepare(film)

        for _, odds in local_log_odds(self.module, self.variables, inputs()):
            yield waiting.popleft(), self.decision.calibrate(odds)

    def accept(self, film: Film) -> Film:
        """The film with the modalities that the model uses; an error if it cannot use them."""
        if self.takes_any_features:
            return film.with_modalities(self.modalities) if self.modalities else film
        for name in self.schema.shapes.keys() & film.encoders.keys() - self.schema.encoders.keys():
            raise film.error(
                f"'{name}' was made by {film.encoders[name]}, which the model was not trained on"
            )
        return self.schema.conform(film, "the model")

    @property
    def takes_any_features(self) -> bool:
        return film_preparer(self.module) is not None

    def predict(self, films: Iterable[Film]) -> Iterator[Segmented]:
        scored = self.log_odds(films)
        while batch := list(itertools.islice(scored, _FILMS_AT_ONCE)):
            yield from self.decide(batch)

    def draft(self, film: Film) -> Draft:
        """Runs the network over a film, so that it can be grouped any number of times."""
        [(film, odds)] = self.with_decision(slope=1.0, intercept=0.0).log_odds([film])
        return Draft(film, odds, self.decision, self.grouping)

    def decide(self, scored: list[tuple[Film, Float[np.ndarray, " cut"]]]) -> list[Segmented]:
        """Thresholds, and groups, the output of `log_odds`."""
        results = []
        for film, odds in scored:
            if not np.isfinite(odds).all():
                raise film.error("the model's output is not finite; are the features on the scale it knows?")
            draft = Draft(film, odds, self.decision, self.grouping)
            stages = draft.thresholded(odds), draft.group(log_odds=odds)
            results.append(Segmented(*(film.without_features(**stage._asdict()) for stage in stages)))
        return results

    def with_decision(self, **changes: float) -> Self:
        return dataclasses.replace(self, decision=dataclasses.replace(self.decision, **changes))

    def with_grouping(self, **changes: Any) -> Self:
        """Changes the grouping. A model without one gets one that only applies its threshold."""
        if self.grouping is None:
            threshold = self.decision.threshold
            plain = dataclasses.replace(
                self, grouping=Grouping(super_shot_share=1.0, iterations=1, cohesion=0.0)
            )
            return plain.with_decision(cut_bonus=float(np.log((1 - threshold) / threshold))).with_grouping(
                **changes
            )
        return dataclasses.replace(self, grouping=dataclasses.replace(self.grouping, **changes))

    def save(self, path: Path) -> None:
        header = {
            "version": FORMAT_VERSION,
            "model": self.spec,
            "schema": dataclasses.asdict(self.schema),
            "modalities": self.modalities,
            "decision": dataclasses.asdict(self.decision),
            "grouping": self.grouping and dataclasses.asdict(self.grouping),
        }
        with atomic_path(path) as scratch:
            np.savez(
                scratch, header=json.dumps(header), **traverse_util.flatten_dict(self.variables, sep="/")
            )

    @classmethod
    def load(cls, path: str | Path = "default", spec: Mapping[str, Any] | None = None) -> Self:
        """The shipped model, a model file or a workdir's. Your own module needs its `spec`."""
        path = DEFAULT_MODEL if path == "default" else path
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
        if spec is None and header["model"].get("module", "lgss") not in BUILT_IN:
            raise InputError(f"{file}: uses your module {header['model']['module']}; pass its --config too")
        shapes = {name: tuple(shape) for name, shape in header["schema"]["shapes"].items()}
        return cls(
            spec=header["model"],
            module=build_module({**(spec or header["model"]), "members": header["model"].get("members", 1)}),
            variables=traverse_util.unflatten_dict(arrays, sep="/"),
            schema=Schema(shapes, header["schema"]["encoders"]),
            modalities=tuple(header["modalities"]),
            decision=Decision(**header["decision"]),
            grouping=header["grouping"] and Grouping(**header["grouping"]),
        )
