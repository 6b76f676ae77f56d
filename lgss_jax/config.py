"""Loading, overriding and recording experiment configs."""

import ast
import difflib
import importlib.resources
import json
import numbers
import runpy
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lgss_jax.errors import InputError
from lgss_jax.support.code_record import CodeRecord, record_code

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_WEIGHTS_PREFIX, _LOSS_PREFIX = "model.weights.", "loss."

Record = dict[str, Any]
"""Plain JSON data."""


def load_config(source: str | Path = "paper", overrides: Mapping[str, object] | None = None) -> ConfigDict:
    """Runs a config file's `get_config()` and applies `overrides`.

    Args:
      source: A Python file, or the name of a shipped config.
      overrides: Values by dotted key, such as `{"data.path": "films"}`. Text is read as its key's type.

    Raises:
      InputError: If there is no such config or key, or a value is not of its key's type.
    """
    config = _run_config_file(source)
    known = dict(flatten(config.to_dict()))
    for key, value in (overrides or {}).items():
        # Modalities may have any name, and a loss any arguments.
        if key.startswith(_WEIGHTS_PREFIX) and "weights" in config.get("model", {}):
            known[key] = 0.0
        elif key.startswith(_LOSS_PREFIX) and "loss" in config:
            known.setdefault(key, None)
        if key not in known:
            advice = ". An experiment's rows hold their own training settings" if "rows" in config else ""
            raise InputError(f"{source}: {unknown_key(key, known)}{advice}")
        try:
            set_key(config, key, _typed(value, known[key]))
        except (ValueError, TypeError, KeyError):
            raise InputError(f"{source}: '{key}' needs a value like {known[key]!r}, not {value!r}") from None
    return config


def _run_config_file(source: str | Path) -> ConfigDict:
    path = Path(source)
    if not path.is_file():
        shipped = Path(str(importlib.resources.files("lgss_jax.configs")))
        files = {file.stem: file for file in shipped.glob("[!_]*.py")}
        if path.parent.as_posix() not in (".", "configs") or path.stem not in files:
            raise InputError(
                f"{source}: no such config file (the shipped ones are {', '.join(sorted(files))})"
            )
        path = files[path.stem]
    namespace = runpy.run_path(str(path)) if path.suffix == ".py" else {}
    if "get_config" not in namespace:
        raise InputError(f"{source}: a config is a Python file that defines get_config()")
    return namespace["get_config"]()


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
