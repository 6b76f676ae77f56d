"""Matching a saved model with the user's own module, whose code a model file never holds."""

import dataclasses
from pathlib import Path
from typing import Self

import flax.linen as nn
import numpy as np
from flax.errors import FlaxError

from lgss_jax.config import as_record, code_in, holds_code
from lgss_jax.data.schema import Schema
from lgss_jax.errors import InputError
from lgss_jax.models.inputs import Variables
from lgss_jax.scenes.inference import span_log_odds
from lgss_jax.scenes.networks import Spec
from lgss_jax.support.code_record import CodeRecord, first_change

_SAME_LOG_ODDS = 1e-3  # Well above what other hardware changes in float32.


def saved_arguments(file: Path, saved: Spec, given: Spec | None) -> Spec:
    """The saved settings, with the classes and functions that they name taken from `given`."""
    spec = dict(saved)
    for key, value in saved.items():
        if given is not None and key in given and as_record(given[key]) == value:
            spec[key] = given[key]
        elif holds_code(value):
            if given is None:
                raise InputError(f"{file}: uses your own {key}, {value}; pass its --config too")
            found = as_record(given.get(key))
            raise InputError(f"{file}: was trained with model.{key} {value}, but the config has {found}")
    return spec


@dataclasses.dataclass(frozen=True)
class Trace:
    """A module's code as it was in training, and its log-odds for one made-up window."""

    code: CodeRecord
    log_odds: list[float]

    @classmethod
    def of(cls, spec: Spec, module: nn.Module, variables: Variables, schema: Schema) -> Self:
        shots = (1, module.window + 2 * module.context - 1)
        # The legacy generator's stream is the one that NumPy promises never to change.
        random = np.random.RandomState(0)
        features = {
            name: random.standard_normal(shots + shape).astype("f") for name, shape in schema.shapes.items()
        }
        present = {name: np.ones(shots, bool) for name in features}
        return cls(code_in(spec), span_log_odds(module, True, variables, features, present)[0].tolist())

    def refuse_changes(
        self, file: Path, spec: Spec, module: nn.Module, variables: Variables, schema: Schema
    ) -> None:
        """An edit is allowed as long as the module still computes the same."""
        change = first_change(self.code, code_in(spec))
        if change is None:
            return
        try:
            log_odds = self.of(spec, module, variables, schema).log_odds
            is_same = np.allclose(log_odds, self.log_odds, _SAME_LOG_ODDS, _SAME_LOG_ODDS)
        except (FlaxError, ValueError):
            is_same = False
        if not is_same:
            raise InputError(
                f"{file}: {change} has changed since training, and the model now computes something else; "
                "pass the config that it was trained with"
            )
