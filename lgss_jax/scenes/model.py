"""A trained model with all that it needs to split films."""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

import flax.linen as nn

from lgss_jax.data.schema import Schema
from lgss_jax.film import Film
from lgss_jax.grouping.films import probability
from lgss_jax.grouping.settings import Grouping
from lgss_jax.models.ensemble import Ensemble, member_count
from lgss_jax.models.inputs import Variables
from lgss_jax.scenes import networks
from lgss_jax.scenes.draft import Decision, Draft, prepare_grouping
from lgss_jax.scenes.inference import local_log_odds
from lgss_jax.scenes.model_file import find_model, read_model, write_model
from lgss_jax.scenes.own_module import Trace, saved_arguments
from lgss_jax.support.compilation import beside


class Segmented(NamedTuple):
    """A film, without its features, with `scores` and `prediction` before and after grouping."""

    local: Film
    final: Film


@dataclasses.dataclass(frozen=True, eq=False)
class SceneModel:
    """The network, its weights, the features that it takes and how its output becomes scenes.

    Attributes:
      spec: The config's `model`, as plain data.
      module: The Flax module, to be applied with `variables`.
      schema: Of the module's input.
      grouping: None judges each cut alone, by `decision.threshold`.
      modalities: Limits a model that takes any features.
      any_length: Whether the module gets long runs of shots, or only windows of its training length.
      trace: Of a module of the user's own.
    """

    spec: networks.Spec
    module: nn.Module
    variables: Variables
    schema: Schema
    decision: Decision = dataclasses.field(default_factory=Decision)
    grouping: Grouping | None = dataclasses.field(default_factory=Grouping)
    modalities: tuple[str, ...] = ()
    any_length: bool = True
    trace: Trace | None = None

    @property
    def takes_any_features(self) -> bool:
        """Whether it works with any modalities from any encoder, as the default model does."""
        return networks.takes_any_features(self.module)

    def accept(self, film: Film) -> Film:
        """The film with the modalities that the model uses; an `InputError` if it cannot use them."""
        if self.takes_any_features:
            return film.with_modalities(self.modalities) if self.modalities else film
        of_unknown_origin = self.schema.shapes.keys() - self.schema.encoders.keys()
        if foreign := sorted(of_unknown_origin & film.encoders.keys()):
            made_by = film.encoders[foreign[0]]
            raise film.error(f"'{foreign[0]}' was made by {made_by}, which the model was not trained on")
        return self.schema.conform(film, "the model")

    def drafts(self, films: Iterable[Film]) -> Iterator[Draft]:
        """Runs the network over each film, which can then be grouped any number of times."""
        accepted = map(self.accept, films)
        if (first := next(accepted, None)) is None:
            return
        scored = local_log_odds(self.module, self.variables, chain([first], accepted), self.any_length)
        # The grouping compiles while the network does.
        with beside(prepare_grouping, first, self.grouping):
            scored = chain([next(scored)], scored)
        del first  # It may be gigabytes.
        for film, log_odds in scored:
            yield Draft(film, log_odds, self.decision, self.grouping)

    def draft(self, film: Film) -> Draft:
        """`drafts` of one film."""
        return next(self.drafts([film]))

    def predict(self, films: Iterable[Film]) -> Iterator[Segmented]:
        """Each film's scores and chosen cuts, before and after grouping.

        Raises:
          InputError: If a film lacks the features that the model needs.
        """
        for draft in self.drafts(films):
            local, final = draft.thresholded(), draft.group()
            film = draft.film.without_features(uncalibrated=probability(draft.network_log_odds))
            yield Segmented(film.replace(**local._asdict()), film.replace(**final._asdict()))

    def with_decision(self, **changes: float) -> Self:
        """A copy with these fields of `decision` changed."""
        return dataclasses.replace(self, decision=dataclasses.replace(self.decision, **changes))

    def with_grouping(self, **changes: Any) -> Self:
        """A copy with these fields of `grouping` changed. With none yet, it starts from the threshold."""
        if self.grouping is not None:
            return dataclasses.replace(self, grouping=dataclasses.replace(self.grouping, **changes))
        by_odds_alone = Grouping(super_shot_share=1.0, iterations=1, cohesion=0.0)
        threshold = self.decision.threshold
        model = self.with_decision(cut_bonus=math.log((1 - threshold) / threshold))
        return dataclasses.replace(model, grouping=dataclasses.replace(by_odds_alone, **changes))

    def save(self, path: str | Path) -> None:
        """Writes the model file, whole or not at all, in place of any that is there."""
        members = member_count(self.module)
        header = {
            "model": {**self.spec, "members": members} if members > 1 else self.spec,
            "schema": dataclasses.asdict(self.schema),
            "modalities": self.modalities,
            "decision": dataclasses.asdict(self.decision),
            "grouping": self.grouping and dataclasses.asdict(self.grouping),
            "any_length": self.any_length,
            "trace": self.trace and dataclasses.asdict(self.trace),
        }
        write_model(Path(path), header, self.variables)

    @classmethod
    def load(cls, path: str | Path = "default", spec: networks.Spec | None = None) -> Self:
        """Reads a model. No code is ever loaded from it.

        Args:
          path: "default" for the shipped model, a workdir, a model file, or OWNER/NAME on Hugging Face.
          spec: `config.model`, if the module is your own. Only classes and functions are taken from it;
            every other argument is the saved one.

        Raises:
          InputError: If there is no such model, it is damaged, or your module is missing or has changed.
        """
        file = find_model(path)
        header, variables = read_model(file)
        members = header["model"].pop("members", 1)
        arguments = saved_arguments(file, header["model"], spec)
        module = networks.build_module(arguments)
        shapes = {name: tuple(shape) for name, shape in header["schema"]["shapes"].items()}
        model = cls(
            spec=header["model"],
            module=Ensemble(module, members) if members > 1 else module,
            variables=variables,
            schema=Schema(shapes, header["schema"]["encoders"]),
            decision=Decision(**header["decision"]),
            grouping=header["grouping"] and Grouping(**header["grouping"]),
            modalities=tuple(header["modalities"]),
            any_length=header.get("any_length", True),
            trace=Trace(**header["trace"]) if header.get("trace") else None,
        )
        if model.trace:
            model.trace.refuse_changes(file, arguments, model.module, variables, model.schema)
        return model
