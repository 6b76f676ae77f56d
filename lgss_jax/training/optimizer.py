"""A config's optimiser and schedule, in Optax's terms."""

import dataclasses
import inspect
import math
from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from lgss_jax.errors import InputError
from lgss_jax.training.settings import default_settings

_COSINE_WARMUP = 0.05
_STEP_FACTOR = 0.1
_ROUNDING = 1e-9


@dataclasses.dataclass(frozen=True)
class Optimizer:
    """The learning rate is not part of it, so runs of different lengths share one compiled step."""

    transform: Callable[..., optax.GradientTransformation] | optax.GradientTransformation
    arguments: tuple[tuple[str, float], ...]
    l2: float
    clip_norm: float
    ema_decay: float

    @classmethod
    def from_config(cls, settings: ConfigDict) -> Self:
        """An `InputError` if `settings.transform` is no optimiser, or would ignore another setting."""
        transform = settings.transform
        # Given only if they were set, since each optimiser has defaults of its own.
        arguments = {
            name: settings[name]
            for name in ("b1", "b2", "weight_decay")
            if settings[name] != default_settings()[f"optimizer.{name}"]
        }
        if isinstance(transform, str):
            transform = optax.adamw if transform == "adam" else getattr(optax, transform, None)
        # Some of Optax's decay by default, though the config says 0.
        is_optax = inspect.isfunction(transform) and transform.__module__.startswith("optax.")
        if is_optax and "weight_decay" in inspect.signature(transform).parameters:
            arguments["weight_decay"] = settings.weight_decay
        is_whole = isinstance(transform, optax.GradientTransformation)
        if is_whole and (arguments or settings.warmup or settings.schedule not in ("step", "constant")):
            raise InputError(
                "optimizer.transform is a whole transformation, so b1, b2, weight_decay, warmup and schedule "
                "would be ignored; set them inside it, or give a function of the learning rate"
            )
        optimizer = cls(
            transform, tuple(arguments.items()), settings.l2, settings.clip_norm, settings.ema_decay
        )
        try:
            optimizer.at(settings.learning_rate)
        except (TypeError, ValueError, AttributeError) as error:
            given = ", ".join(["the learning rate", *arguments])
            raise InputError(
                f"optimizer.transform is {settings.transform!r}; it must be an Optax transformation, "
                f"or a function (or its name) that makes one from {given} ({error})"
            ) from error
        return optimizer

    @property
    def has_own_rate(self) -> bool:
        return isinstance(self.transform, optax.GradientTransformation)

    def at(self, learning_rate: float | Array) -> optax.GradientTransformationExtraArgs:
        """The whole update at one learning rate."""
        parts = []
        if self.clip_norm:
            parts.append(optax.clip_by_global_norm(self.clip_norm))
        if self.l2:
            parts.append(optax.add_decayed_weights(self.l2))
        if isinstance(self.transform, optax.GradientTransformation):
            parts.append(self.transform)
        else:
            parts.append(self.transform(learning_rate, **dict(self.arguments)))
        return optax.chain(*parts)


def learning_rates(settings: ConfigDict, epochs: int, steps_per_epoch: int) -> Float[np.ndarray, " step"]:
    """The rate at each step of a run."""
    total, peak, choice = epochs * steps_per_epoch, settings.learning_rate, settings.schedule
    share = settings.warmup
    if share is None:
        share = _COSINE_WARMUP if choice == "cosine" else 0.0
    warmup = math.floor(share * total + _ROUNDING)
    schedule: optax.Schedule
    if choice == "cosine":
        decay = optax.cosine_decay_schedule(peak, total - warmup)
        schedule = optax.join_schedules([optax.constant_schedule(peak), decay], [warmup])
    elif choice == "step":
        half_way = math.ceil(epochs / 2) * steps_per_epoch
        schedule = optax.piecewise_constant_schedule(peak, {half_way: _STEP_FACTOR})
    elif choice == "constant":
        schedule = optax.constant_schedule(peak)
    elif "total_steps" in inspect.signature(choice).parameters:
        schedule = choice(peak, total_steps=total)
    else:
        schedule = choice
    steps = np.arange(total)
    rates = np.asarray(jax.jit(jax.vmap(lambda step: jnp.float32(schedule(step))))(steps))
    return rates * np.minimum(steps / warmup, 1).astype(np.float32) if warmup else rates
