"""A small scene model, for training from nothing on a few films."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from lgss_jax.models.inputs import CutLogits, Features, Present
from lgss_jax.models.layers import linear
from lgss_jax.models.lstm import WindowedBiLSTM, average_windows


class SimilarityNet(nn.Module):
    """LGSS's clip and segment levels over similarities and shot lengths alone, so any features will do.

    Its one modality is "cuts", whose row i holds statistics of the cut after shot i.

    Attributes:
      noise: Added in training, in standard deviations of each input. With a few hundred boundaries,
        less overfits.
    """

    window: int = 12
    channels: int = 48
    lstm_units: int = 24
    noise: float = 1.7
    context = 1

    @nn.compact
    def __call__(self, features: Features, present: Present, *, train: bool = False) -> CutLogits:
        statistics = features["cuts"][:, :-1].swapaxes(0, 1)
        is_real = present["cuts"][:, :-1].T[..., None]
        scale = nn.BatchNorm(
            not train, momentum=0.9, epsilon=1e-3, use_bias=False, use_scale=False, name="scale"
        )
        statistics = scale(statistics, mask=is_real | ~is_real.any())
        if train:
            statistics += self.noise * jax.random.normal(self.make_rng("dropout"), statistics.shape)
        clips = nn.gelu(linear(statistics, self.channels, "clip"))
        segments = WindowedBiLSTM(self.lstm_units, self.window, name="segment")(clips)
        from_segments = average_windows(linear(segments, 2, "segment_logits"), len(clips))
        from_clips = linear(jnp.concatenate([clips, statistics], axis=-1), 2, "clip_logits")
        return (from_segments + from_clips).swapaxes(0, 1)
