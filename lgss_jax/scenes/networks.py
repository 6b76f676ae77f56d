"""Building the module that a config names, and knowing what input it needs."""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
from flax.core import FrozenDict

from lgss_jax.errors import InputError
from lgss_jax.film import Film
from lgss_jax.models import LGSS, MASRC, FusionNet, SimilarityNet
from lgss_jax.models.ensemble import member_of
from lgss_jax.scenes.fusion_input import fusion_input
from lgss_jax.scenes.similarity import describe_cuts

BUILT_IN: dict[str, type[nn.Module]] = {
    "lgss": LGSS,
    "masrc": MASRC,
    "similarity": SimilarityNet,
    "fusion": FusionNet,
}

Spec = Mapping[str, Any]
"""A config's `model`: "module", and that module's arguments."""


def hashable(value: object) -> object:
    """Lists as tuples and dicts frozen, since `jit` hashes its static arguments."""
    if isinstance(value, Mapping):
        return FrozenDict({key: hashable(item) for key, item in value.items()})
    if type(value) in (list, tuple):
        return tuple(map(hashable, value))  # type: ignore[call-overload]
    return value


def build_module(spec: Spec) -> nn.Module:
    """`spec["module"]`, a built-in name or a Flax module class, with the other entries as its arguments."""
    arguments: dict[str, Any] = {key: hashable(value) for key, value in spec.items()}
    choice = arguments.pop("module", "lgss")
    module_class = BUILT_IN.get(choice) if isinstance(choice, str) else choice
    if not (isinstance(module_class, type) and issubclass(module_class, nn.Module)):
        raise InputError(f"model.module is {choice!r}; use a Flax module class or one of {list(BUILT_IN)}")
    fields = {field.name for field in dataclasses.fields(module_class)}
    if unknown := sorted(arguments.keys() - fields):
        advice = "; `bags` makes an ensemble, and `init` keeps one's size" if unknown == ["members"] else ""
        raise InputError(
            f"unknown config key 'model.{unknown[0]}': {module_class.__name__} has no such field{advice}"
        )
    try:
        module = module_class(**arguments)
    except TypeError as error:
        raise InputError(f"config.model does not fit {module_class.__name__}: {error}") from error
    _check_sizes(module)
    _check_interface(module, arguments)
    return module


def _check_interface(module: nn.Module, arguments: Spec) -> None:
    try:
        inspect.signature(module.__call__).bind("features", "present", train=False)
    except (TypeError, AttributeError):
        name = type(module).__name__
        raise InputError(f"{name} needs a method __call__(self, features, present, *, train)") from None
    for key, value in arguments.items():
        try:
            hash(value)
        except TypeError:
            raise InputError(
                f"model.{key} is of type {type(value).__name__}, which jit cannot hash; "
                "give a tuple or a frozen dataclass"
            ) from None


def _check_sizes(module: nn.Module) -> None:
    names = ["context", "window"]
    if type(module) in BUILT_IN.values():
        names += [name for name in ("channels", "lstm_units", "head_units") if hasattr(module, name)]
        if getattr(module, "dtype", "float32") not in ("float32", "bfloat16"):
            raise InputError("model.dtype must be float32 or bfloat16")
    for name in names:
        if getattr(module, name, 0) < 1:
            raise InputError(f"model.{name} must be given and be at least 1")


def takes_any_length(module: nn.Module) -> bool:
    """Whether it may be given longer runs of shots than it trained on. Your own module says so itself."""
    member = member_of(module)
    return getattr(member, "any_length", type(member) in BUILT_IN.values())


def takes_any_features(module: nn.Module) -> bool:
    """Whether it sees statistics of the cuts, which any features give, in place of the features."""
    return isinstance(member_of(module), SimilarityNet | FusionNet)


def network_input(module: nn.Module, film: Film, modalities: int = 0) -> Film:
    """The film as the module is given it. Films with up to `modalities` come out in one shape."""
    if isinstance(member_of(module), FusionNet):
        return fusion_input(film, modalities)
    return describe_cuts(film) if takes_any_features(module) else film
