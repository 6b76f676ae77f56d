"""Several copies of a module that vote."""

import flax.linen as nn

from lgss_jax.models.inputs import CutLogits, Features, Present


class Ensemble(nn.Module):
    """The mean logits of `size` copies of a module, whose variables are stacked under "member"."""

    member: nn.Module
    size: int

    @nn.compact
    def __call__(self, features: Features, present: Present, *, train: bool = False) -> CutLogits:
        of_each = nn.vmap(
            lambda member: member(features, present, train=train),
            variable_axes={True: 0},
            split_rngs={True: True},
            in_axes=(),  # type: ignore[arg-type]
            axis_size=self.size,
        )
        return of_each(self.member).mean(axis=0)

    @property
    def window(self) -> int:
        return self.member.window

    @property
    def context(self) -> int:
        return self.member.context


def member_of(module: nn.Module) -> nn.Module:
    """The module that an ensemble repeats, or else the module itself."""
    return module.member if isinstance(module, Ensemble) else module


def member_count(module: nn.Module) -> int:
    return module.size if isinstance(module, Ensemble) else 1
