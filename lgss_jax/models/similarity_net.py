"""The default scene model."""

from collections.abc import Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from lgss_jax.models.layers import linear
from lgss_jax.models.lstm import WindowedBiLSTM, average_windows
from lgss_jax.scenes.similarity import describe_cuts


class SimilarityNet(nn.Module):
    """LGSS's clip and segment levels over similarities and shot lengths alone, so any features will do."""

    window: int = 12
    channels: int = 48
    lstm_units: int = 24
    noise: float = 1.7  # In standard deviations of each input. With a few hundred boundaries, less overfits.
    context = 1
    prepare_film = staticmethod(describe_cuts)

    @nn.compact
    def __call__(
        self,
        features: Mapping[str, Float[Array, "batch shot statistic"]],
        present: Mapping[str, Bool[Array, "batch shot"]],
        *,
        train: bool = False,
    ) -> Float[Array, "batch cut 2"]:
        statistics, is_real = features["cuts"][:, :-1].swapaxes(0, 1), present["cuts"][:, :-1].T[..., None]
        scale = nn.BatchNorm(
            not train, momentum=0.9, epsilon=1e-3, use_bias=False, use_scale=False, name="scale"
        )
        statistics = scale(statistics, mask=is_real | ~is_real.any())
        if train:
            statistics += self.noise * jax.random.normal(self.make_rng("dropout"), statistics.shape)
        clips = nn.gelu(linear(statistics, self.channels, "clip"))
        segments = WindowedBiLSTM(self.lstm_units, self.window, name="segment")(clips)
        logits = average_windows(linear(segments, 2, "segment_logits"), len(clips))
        return (logits + linear(jnp.concatenate([clips, statistics], axis=-1), 2, "clip_logits")).swapaxes(
            0, 1
        )
