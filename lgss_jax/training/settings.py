"""Completing and checking a training config before any work is done."""

import functools
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from lgss_jax.config import copy_config, flatten, load_config, set_key, unknown_key
from lgss_jax.errors import InputError
from lgss_jax.grouping.settings import Grouping

_LARGEST_SEED = 2**32 - 1


class _Rule(NamedTuple):
    holds: Callable[[Any], bool]
    wanted: str


def _one_of(*choices: str) -> _Rule:
    return _Rule(lambda value: value in choices, " or ".join(map(repr, choices)))


_COUNT = _Rule(lambda value: isinstance(value, numbers.Integral) and int(value) >= 1, "at least 1")
_NOT_NEGATIVE = _Rule(lambda value: 0 <= value <= _LARGEST_SEED, "0 or more")
_SHARE = _Rule(lambda value: 0 <= value < 1, "from 0 to below 1")
_SCHEDULES = ("step", "cosine", "constant")
_RULES = {
    "seed": _NOT_NEGATIVE,
    "epochs": _COUNT,
    "batch_size": _COUNT,
    "micro_batch_size": _NOT_NEGATIVE,
    "keep": _one_of("best", "last"),
    "bags": _COUNT,
    "precision": _one_of("float32", "tensorfloat32", "bfloat16"),
    "data.views": _COUNT,
    "optimizer.learning_rate": _Rule(lambda value: value > 0, "above 0"),
    "optimizer.schedule": _Rule(
        lambda value: value in _SCHEDULES or callable(value), f"one of {_SCHEDULES} or a function"
    ),
    "optimizer.warmup": _Rule(lambda value: value is None or 0 <= value < 1, "a share of all steps, below 1"),
    "optimizer.b1": _SHARE,
    "optimizer.b2": _SHARE,
    "optimizer.l2": _NOT_NEGATIVE,
    "optimizer.weight_decay": _NOT_NEGATIVE,
    "optimizer.clip_norm": _NOT_NEGATIVE,
    "optimizer.ema_decay": _SHARE,
    "optimizer.class_weights": _Rule(lambda value: len(value) == 2 and min(value) > 0, "two numbers above 0"),
    "optimizer.loss_normaliser": _one_of("weights", "cuts"),
    "grouping.cohesion": _Rule(lambda value: len(value) > 0 and min(value) >= 0, "one or more weights"),
    "grouping.length_penalty": _NOT_NEGATIVE,
    "runtime.input": _one_of("auto", "device", "stream"),
}


@functools.cache
def default_settings() -> dict[str, Any]:
    """The paper's config by dotted key, without the model's keys, which its module defines.

    A config or workdir that lacks a key takes this value, so a new key's default must change no result.
    """
    return {
        key: value for key, value in flatten(load_config("paper").to_dict()) if not key.startswith("model.")
    }


def checked_config(config: ConfigDict) -> ConfigDict:
    """A copy with every key present; an `InputError` for an unknown key or an impossible value."""
    if "model" not in config:
        raise InputError("not a training config: it has no 'model'. Start from lgss_jax.load_config('paper')")
    config, defaults = copy_config(config), default_settings()
    if (
        config.get("init")
        and config.model.get("module") in ("similarity", "fusion")
        and "members" in config.model
    ):
        del config.model.members  # The first release's configs gave the size of the ensemble in `init`.
    given = dict(flatten(config.to_dict()))
    for key in sorted(given.keys() - defaults.keys()):
        if not key.startswith(("model.", "loss.")):
            raise InputError(unknown_key(key, defaults))
    for key in defaults.keys() - given.keys():
        set_key(config, key, defaults[key])
    for key, rule in _RULES.items():
        value = given.get(key, defaults[key])
        try:
            holds = rule.holds(value)
        except TypeError:
            holds = False
        if not holds:
            raise InputError(f"config key '{key}' is {value!r}; it must be {rule.wanted}")
    grouping_of(config)
    return config


def grouping_of(config: ConfigDict) -> Grouping | None:
    """With the first of the cohesions that the config lists."""
    settings = config.grouping.to_dict()
    is_enabled, cohesions = settings.pop("enabled"), settings.pop("cohesion")
    return Grouping(**settings, cohesion=cohesions[0]) if is_enabled else None
