"""Building the module that a config names."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
from flax.core import FrozenDict

from lgss_jax.errors import InputError
from lgss_jax.models.ensemble import Ensemble
from lgss_jax.models.lgss import LGSS
from lgss_jax.models.masrc import MASRC
from lgss_jax.models.similarity_net import SimilarityNet

BUILT_IN: dict[str, type[nn.Module]] = {"lgss": LGSS, "masrc": MASRC, "similarity": SimilarityNet}


def _hashable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return FrozenDict({key: _hashable(item) for key, item in value.items()})
    return tuple(map(_hashable, value)) if isinstance(value, list | tuple) else value


def build_module(spec: Mapping[str, Any]) -> nn.Module:
    """`spec["module"]`, a built-in name or a Flax module class, with the other entries as its arguments."""
    arguments = {key: _hashable(value) for key, value in spec.items()}
    choice = arguments.pop("module", "lgss")
    members = arguments.pop("members", 1)
    module_class = BUILT_IN.get(choice) if isinstance(choice, str) else choice
    if not (isinstance(module_class, type) and issubclass(module_class, nn.Module)):
        raise InputError(f"model.module is {choice!r}; use a Flax module class or one of {list(BUILT_IN)}")
    fields = {field.name for field in dataclasses.fields(module_class)}
    if unknown := sorted(arguments.keys() - fields):
        raise InputError(
            f"unknown config key 'model.{unknown[0]}': {module_class.__name__} has no such field"
        )
    if arguments.get("dtype", "float32") not in ("float32", "bfloat16") and module_class is LGSS:
        raise InputError("model.dtype must be float32 or bfloat16")
    module = module_class(**arguments)
    sizes = {"context": getattr(module, "context", 0), "window": getattr(module, "window", 0)}
    sizes |= {key: value for key, value in arguments.items() if key == "channels" or key.endswith("_units")}
    if too_small := [key for key, size in sizes.items() if size < 1]:
        raise InputError(f"model.{too_small[0]} must be given and be at least 1")
    return Ensemble(module, members) if members > 1 else module
