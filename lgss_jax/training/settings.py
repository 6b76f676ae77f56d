"""Checks a training config before any work is done."""

from collections.abc import Callable
from typing import Any

from ml_collections import ConfigDict

from lgss_jax.config import flatten, load_config, unknown_key
from lgss_jax.errors import InputError
from lgss_jax.grouping.settings import Grouping

_AT_LEAST_ONE = (lambda value: value >= 1, "at least 1")
_NOT_NEGATIVE = (lambda value: 0 <= value < 2**32, "0 or more")
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "seed": _NOT_NEGATIVE,
    "epochs": _AT_LEAST_ONE,
    "keep": (lambda value: value in ("best", "last"), "'best' or 'last'"),
    "bags": _AT_LEAST_ONE,
    "data.views": _AT_LEAST_ONE,
    "grouping.cohesion": (lambda value: len(value) > 0 and min(value) >= 0, "one or more weights"),
    "grouping.length_penalty": _NOT_NEGATIVE,
    "batch_size": _AT_LEAST_ONE,
    "micro_batch_size": _NOT_NEGATIVE,
    "optimizer.learning_rate": (lambda value: value > 0, "above 0"),
    "optimizer.schedule": (lambda value: value in ("step", "cosine"), "'step' or 'cosine'"),
    "optimizer.l2": _NOT_NEGATIVE,
    "optimizer.weight_decay": _NOT_NEGATIVE,
    "optimizer.class_weights": (lambda value: len(value) == 2 and min(value) > 0, "two numbers above 0"),
    "runtime.input": (lambda value: value in ("auto", "device", "stream"), "'auto', 'device' or 'stream'"),
}


def check_config(config: ConfigDict) -> None:
    """The keys must be those of the paper's config, but for the model's, which its module defines."""
    given, known = (
        {key: value for key, value in flatten(source.to_dict()) if not key.startswith("model.")}
        for source in (config, load_config("paper"))
    )
    if extra := sorted(given.keys() - known.keys()):
        raise InputError(unknown_key(extra[0], known))
    if missing := sorted(known.keys() - given.keys()):
        raise InputError(f"the config lacks '{missing[0]}'; start from lgss_jax.load_config('paper')")
    for key, (is_valid, wanted) in _RULES.items():
        if not is_valid(given[key]):
            raise InputError(f"config key '{key}' is {given[key]!r}; it must be {wanted}")
    grouping_of(config)


def grouping_of(config: ConfigDict) -> Grouping | None:
    settings = config.grouping.to_dict()
    is_enabled, cohesion = settings.pop("enabled"), settings.pop("cohesion")[0]
    return Grouping(**settings, cohesion=cohesion) if is_enabled else None
