"""Several copies of a module that vote."""

from typing import Any

import flax.linen as nn
from jaxtyping import Array, Float


class Ensemble(nn.Module):
    """The mean logits of `size` copies of a module, whose variables are stacked under "member"."""

    member: nn.Module
    size: int

    @nn.compact
    def __call__(self, features: Any, present: Any, *, train: bool = False) -> Float[Array, "batch cut 2"]:
        each = nn.vmap(
            lambda member: member(features, present, train=train),
            variable_axes={"params": 0, "batch_stats": 0},
            split_rngs={"params": True, "dropout": True},
            in_axes=(),  # type: ignore[arg-type]
            axis_size=self.size,
        )
        return each(self.member).mean(axis=0)

    @property
    def window(self) -> int:
        return self.member.window

    @property
    def context(self) -> int:
        return self.member.context


def film_preparer(module: nn.Module) -> Any:
    """The function, if any, that turns a film into the module's input."""
    return getattr(module.member if isinstance(module, Ensemble) else module, "prepare_film", None)
