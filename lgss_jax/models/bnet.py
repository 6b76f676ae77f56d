"""The clip level: a representation of each cut from the shots around it."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from lgss_jax.models.difference import channel_cosines
from lgss_jax.models.layers import fan_in_uniform, linear, shifted
from lgss_jax.models.relation import max_response


class BNet(nn.Module):
    """The boundary network (LGSS eq. 2), for each cut that has `context` shots on both sides."""

    channels: int = 512
    context: int = 2
    use_relation: bool = True

    @nn.compact
    def __call__(self, shots: Float[Array, "shot batch width"]) -> Float[Array, "cut batch feature"]:
        def convolution(name: str, taps: int) -> Float[Array, "channel tap+1"]:
            return self.param(name, fan_in_uniform(taps), (self.channels, taps + 1))

        difference = channel_cosines(shots, convolution("difference", self.context))
        if not self.use_relation:
            return difference
        relation = max_response(shots, convolution("relation", 2 * self.context))
        return jnp.concatenate([relation, difference], axis=-1)


class TemporalConv(nn.Module):
    """What stands in for BNet in the paper's base model: one convolution along the shots."""

    channels: int = 512
    context: int = 2

    @nn.compact
    def __call__(self, shots: Float[Array, "shot batch width"]) -> Float[Array, "cut batch channel"]:
        clips = jnp.concatenate(shifted(shots, 2 * self.context), axis=-1)
        return nn.relu(linear(clips, self.channels, "conv"))
