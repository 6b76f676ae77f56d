"""Loading, overriding and recording experiment configs."""

import ast
import copy
import dataclasses
import difflib
import importlib.resources
import inspect
import json
import numbers
import runpy
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lgss_jax.errors import InputError
from lgss_jax.support.code_record import CodeRecord, record_code
from lgss_jax.support.user_files import imports_beside

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_WEIGHTS_PREFIX, _LOSS_PREFIX = "model.weights.", "loss."
_TAKE_NAMES = ("model.module", "loss.function", "optimizer.transform", "optimizer.schedule")

Record = dict[str, Any]
"""Plain JSON data."""


def load_config(source: str | Path = "paper", overrides: Mapping[str, object] | None = None) -> ConfigDict:
    """Runs a config file's `get_config()` and applies `overrides`.

    Args:
      source: A Python file, or the name of a shipped config.
      overrides: Values by dotted key, such as `{"data.path": "films"}`. Text is read as its key's type.

    Raises:
      InputError: If there is no such config or key, a value is not of its key's type, or an override
        would have no effect.
    """
    config = _run_config_file(source)
    overrides = overrides or {}
    known = dict(flatten(config.to_dict()))
    if "model" in config and not overrides.keys() <= known.keys():
        known = _unlisted_defaults(config) | known
    for key, value in overrides.items():
        # Modalities may have any name, and a loss any arguments.
        if key.startswith(_WEIGHTS_PREFIX) and "weights" in config.get("model", {}):
            known[key] = 0.0
        elif key.startswith(_LOSS_PREFIX) and "model" in config:
            known.setdefault(key, None)
        if key not in known:
            advice = ". An experiment's rows hold their own training settings" if "rows" in config else ""
            raise InputError(f"{source}: {unknown_key(key, known)}{advice}")
        if isinstance(value, str) and callable(known[key]) and key not in _TAKE_NAMES:
            raise InputError(f"{source}: '{key}' is a function, so it cannot be set to the text {value!r}")
        try:
            set_key(config, key, _typed(value, known[key]))
        except (ValueError, TypeError, KeyError):
            raise InputError(f"{source}: '{key}' needs a value like {known[key]!r}, not {value!r}") from None
    for key in overrides:
        if reason := _why_ignored(config, key):
            raise InputError(f"{source}: '{key}' would have no effect, since {reason}")
    return config


def _unlisted_defaults(config: ConfigDict) -> dict[str, Any]:
    """Keys that a training config need not list: the paper's, and its own module's other arguments."""
    paper = flatten(_run_config_file("paper").to_dict())
    defaults = {key: value for key, value in paper if not key.startswith("model.")}
    module = config.model.get("module")
    if dataclasses.is_dataclass(module):
        for field in dataclasses.fields(module):
            if field.name not in ("name", "parent"):
                defaults[f"model.{field.name}"] = getattr(module, field.name, None)
    return defaults


def _why_ignored(config: ConfigDict, key: str) -> str | None:
    """A sweep over such a key would give rows that differ only in their labels."""
    optimizer, loss = config.get("optimizer", {}), config.get("loss", {}).get("function")
    is_whole = hasattr(optimizer.get("transform"), "update")
    if key in ("optimizer.learning_rate", "optimizer.schedule") and is_whole:
        return "optimizer.transform is a whole transformation; give a function of the learning rate"
    if key == "optimizer.learning_rate" and _lacks_parameter(optimizer.get("schedule"), "total_steps"):
        return "optimizer.schedule has its own rate; give a function of (learning_rate, total_steps)"
    takes_no_weights = loss in ("class_balanced", "crf") or _lacks_parameter(loss, "class_weights")
    if key in ("optimizer.class_weights", "optimizer.loss_normaliser") and takes_no_weights:
        return "loss.function takes no class_weights"
    return None


def _lacks_parameter(value: object, name: str) -> bool:
    return callable(value) and name not in inspect.signature(value).parameters


def _run_config_file(source: str | Path) -> ConfigDict:
    path = Path(source)
    if path.is_file():
        with imports_beside(path):
            return _config_in(path)
    shipped = Path(str(importlib.resources.files("lgss_jax.configs")))
    files = {file.stem: file for file in shipped.glob("[!_]*.py")}
    if path.parent.as_posix() not in (".", "configs") or path.stem not in files:
        raise InputError(f"{source}: no such config file (the shipped ones are {', '.join(sorted(files))})")
    return _config_in(files[path.stem])


def _config_in(path: Path) -> ConfigDict:
    namespace = runpy.run_path(str(path)) if path.suffix == ".py" else {}
    config = namespace["get_config"]() if "get_config" in namespace else None
    if not isinstance(config, ConfigDict):
        raise InputError(f"{path}: a config is a Python file that defines get_config(), giving a ConfigDict")
    return config


def copy_config(config: ConfigDict) -> ConfigDict:
    """A copy that shares its values. A deep copy of a jitted function, such as `nn.tanh`, loses its name."""
    return copy.deepcopy(config, {id(value): value for _, value in flatten(config.to_dict())})


def set_key(config: ConfigDict, key: str, value: object) -> None:
    """Sets a dotted key, and makes the sections that it needs."""
    *sections, leaf = key.split(".")
    with config.unlocked():
        for section in sections:
            if section not in config:
                config[section] = ConfigDict()
            config = config[section]
        with config.ignore_type():  # A name may give way to a function, and a function to a name.
            config[leaf] = value


def unknown_key(key: str, known: Collection[str]) -> str:
    hint = "".join(f"; did you mean '{match}'?" for match in difflib.get_close_matches(key, known, n=1))
    return f"unknown config key '{key}'{hint}"


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value with its dotted key."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def as_record(settings: object) -> Any:
    """Settings as plain JSON data. A class or function is recorded as <NAME>, and is never loaded back."""

    def by_name(value: object) -> object:
        if isinstance(value, ConfigDict):
            return value.to_dict()
        if getattr(value, "shape", None) == () and not isinstance(value, type):
            return value.item()  # type: ignore[attr-defined]
        return f"<{getattr(value, '__qualname__', type(value).__qualname__)}>"

    return json.loads(json.dumps(settings, default=by_name))


def holds_code(value: object) -> bool:
    """Whether `as_record` has, or would have, only a name for some of it."""
    return '"<' in json.dumps(as_record(value))


def code_in(settings: Mapping[str, Any]) -> CodeRecord:
    """A record of the classes, functions and other objects among the settings."""
    return record_code({key: value for key, value in flatten(settings) if holds_code(value)})


def _typed(value: object, like: object) -> object:
    if isinstance(value, Path):
        value = str(value)
    if isinstance(value, str):
        return _parsed(value, like)
    if isinstance(like, bool | int | float) and not isinstance(value, numbers.Real):
        raise TypeError(value)
    if isinstance(like, int) and not isinstance(value, numbers.Integral):
        raise TypeError(value)
    if isinstance(like, float):
        return float(value)  # type: ignore[arg-type]
    return tuple(value) if isinstance(value, list) else value


def _parsed(text: str, like: object) -> object:
    if isinstance(like, str):
        return text
    if isinstance(like, bool):
        return _BOOLEANS[text.lower()]
    if isinstance(like, int | float):
        return type(like)(text)
    if isinstance(like, tuple | list) and not holds_code(like):
        items = [item.strip(" '\"") for item in text.strip("()[]").split(",") if item.strip()]
        return type(like)(_parsed(item, like[0] if like else "") for item in items)
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
