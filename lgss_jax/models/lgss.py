"""The local part of LGSS: a branch per modality, and their weighted sum."""

from collections.abc import Mapping

import flax.linen as nn
import jax.numpy as jnp
from flax.core import FrozenDict
from jaxtyping import Array, Bool, Float

from lgss_jax.models.audio import AudioCNN
from lgss_jax.models.bnet import BNet, TemporalConv
from lgss_jax.models.inputs import CutLogits, Features, Present
from lgss_jax.models.layers import linear, shifted
from lgss_jax.models.lstm import WindowedBiLSTM, average_windows
from lgss_jax.support.spectrogram import is_spectrogram

PAPER_WEIGHTS: Mapping[str, float] = FrozenDict(place=0.5, cast=0.2, action=0.2, audio=0.1)


class Branch(nn.Module):
    """One modality's logits. Shots come first in memory, so that each LSTM step reads one block."""

    clip: nn.Module
    segment: nn.Module | None
    head_units: int
    dtype: str

    @nn.compact
    def __call__(
        self, shots: Float[Array, "shot batch ..."], present: Bool[Array, "shot batch"], *, train: bool
    ) -> Float[Array, "cut batch 2"]:
        if is_spectrogram(shots.shape[2:]):
            shots = AudioCNN(self.dtype, name="cnn")(shots, present, train=train)
        cuts = self.clip(shots.reshape(*present.shape, -1))
        hidden = cuts if self.segment is None else self.segment(cuts)
        logits = linear(nn.relu(linear(hidden, self.head_units, "hidden")), 2, "logits")
        return logits if self.segment is None else average_windows(logits, len(cuts))


class LGSS(nn.Module):
    """Two-class logits for each cut that has `context` shots on both sides.

    The modalities and their widths are those of the input. A missing shot counts as zeros, and a
    branch has no vote on a cut whose shots are all missing.

    Attributes:
      context: Shots that BNet sees on each side of a cut.
      window: Cuts in each window of the Bi-LSTM.
      use_bnet: Otherwise a plain convolution along the shots.
      use_lstm: Otherwise each cut is judged alone.
      weights: Each modality's weight in the sum; any other has `default_weight`.
      difference_only: Modalities without BNet's relation branch.
      dtype: Of the LSTM's products and the audio CNN.
    """

    context: int = 2
    window: int = 10
    channels: int = 512
    lstm_units: int = 512
    head_units: int = 100
    use_bnet: bool = True
    use_lstm: bool = True
    weights: Mapping[str, float] = PAPER_WEIGHTS
    default_weight: float = 0.2
    difference_only: tuple[str, ...] = ("audio",)
    dtype: str = "float32"

    @nn.compact
    def __call__(
        self, features: Features, present: Present | None = None, *, train: bool = False
    ) -> CutLogits:
        """Takes any number of shots from 2 * `context`. Without `present`, no shot is missing."""
        votes = []
        for name in sorted(features):
            shots = features[name].astype(jnp.float32).swapaxes(0, 1)
            if len(shots) < 2 * self.context:
                raise ValueError(f"one cut needs {2 * self.context} shots, but '{name}' has {len(shots)}")
            mask = jnp.ones(shots.shape[:2], bool) if present is None else present[name].T
            shots = jnp.where(jnp.expand_dims(mask, range(2, shots.ndim)), shots, 0)
            logits = self._branch(name)(shots, mask, train=train)
            has_a_shot = jnp.stack(shifted(mask, 2 * self.context)).any(axis=0)
            weight = self.weights.get(name, self.default_weight)
            votes.append(jnp.where(has_a_shot[..., None], weight * logits, 0.0))
        return jnp.stack(votes).sum(axis=0).swapaxes(0, 1)

    @nn.nowrap
    def _branch(self, name: str) -> Branch:
        clip: nn.Module
        if self.use_bnet:
            clip = BNet(self.channels, self.context, name not in self.difference_only, parent=None)
        else:
            clip = TemporalConv(self.channels, self.context, parent=None)
        segment = None
        if self.use_lstm:
            segment = WindowedBiLSTM(self.lstm_units, self.window, self.dtype, parent=None)
        return Branch(clip, segment, self.head_units, self.dtype, name=name)
