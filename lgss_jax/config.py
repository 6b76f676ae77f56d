"""Loading, overriding and recording experiment configs."""

import ast
import difflib
import functools
import importlib.resources
import json
import runpy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lgss_jax.errors import InputError


def load_config(source: str | Path = "paper", overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """Runs a config file's `get_config()` and applies `overrides`, such as `{"data.path": "films"}`.

    `source` is a path or the name of a shipped config. A text value is read as its key's type.
    """
    path = Path(source)
    if not path.is_file():
        shipped = Path(str(importlib.resources.files("lgss_jax.configs")))
        path = shipped / path.with_suffix(".py").name if path.name else shipped
        if Path(source).parent.as_posix() not in (".", "configs") or not path.is_file():
            names = ", ".join(sorted(file.stem for file in shipped.glob("[!_]*.py")))
            raise InputError(f"{source}: no such config file (the shipped ones are {names})")
    if path.suffix != ".py" or "get_config" not in (namespace := runpy.run_path(str(path))):
        raise InputError(f"{source}: a config is a Python file that defines get_config()")
    config = namespace["get_config"]()
    known = dict(flatten(config.to_dict()))
    for key, value in (overrides or {}).items():
        if key.startswith("model.weights.") and "weights" in config.model:
            known[key] = 0.0  # Modalities may have any name.
        if key not in known:
            raise InputError(f"{source}: {unknown_key(key, known)}")
        *sections, leaf = key.split(".")
        try:
            with config.unlocked():
                functools.reduce(getattr, sections, config)[leaf] = _typed(value, known[key])
        except (ValueError, TypeError, SyntaxError):
            raise InputError(f"{source}: '{key}' needs a value like {known[key]!r}, not {value!r}") from None
    return config


def unknown_key(key: str, known: Mapping[str, Any]) -> str:
    hint = "".join(f"; did you mean '{match}'?" for match in difflib.get_close_matches(key, known, n=1))
    return f"unknown config key '{key}'{hint}"


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def as_record(config: ConfigDict) -> dict[str, Any]:
    """The config as plain JSON data. A class or function is recorded by name and is never loaded back."""

    def by_name(value: Any) -> str:
        return f"<{getattr(value, '__qualname__', type(value).__qualname__)}>"

    return json.loads(json.dumps(config.to_dict(), default=by_name))


def _typed(value: Any, like: Any) -> Any:
    if isinstance(like, str):
        return str(value) if isinstance(value, Path) else value
    if not isinstance(value, str):
        return tuple(value) if isinstance(value, list) else value
    if isinstance(like, bool):
        return bool(("false", "true", "0", "1").index(value.lower()) % 2)
    if isinstance(like, tuple | list):
        items = [item.strip(" '\"") for item in value.strip("()[]").split(",") if item.strip()]
        return type(like)(_typed(item, like[0] if like else "") for item in items)
    return type(like)(value) if isinstance(like, int | float) else ast.literal_eval(value)
