"""The default scene model."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float
from numpy.typing import ArrayLike

from lgss_jax.models.inputs import CutLogits, Features, Present
from lgss_jax.models.lstm import WindowedBiLSTM, average_windows

_NEAREST_PAIRS = ((0, 1), (0, 2), (-1, 1), (-1, 2))  # Across a cut, which follows shot 0.
_SIDE = 5  # How many shots on each side of a cut are each matched with both sides.
_LARGEST_LOG = 12.0  # Of a trust or an affinity, so that their sums stay finite.
_EMPTY_POOL = 0.1  # The weight of a neutral link in every pool, which is all that an empty one has.

Affinities = Float[Array, "batch shot reach affinity"]


class FusionNet(nn.Module):
    """LGSS's clip and segment levels over any set of modalities, each trusted as far as the film suggests.

    All modalities share all weights. Its input has a row for each shot:

    - "links" [modality, reach, measure]: its likeness to the shots after it; measure 0 is 1 if that is known.
    - "profiles" [modality, trait]: what each modality is like over the film. Trait 0 is 1 if the
      film has it. Only the first row is read.
    - "timeline" [trait]: its length and the evidence at its cut; traits 0 to 2 mark the film's first
      shot, its last, and all its shots.

    Attributes:
      link_units: The width at which a pair of shots is described, in each modality and once they are fused.
      affinities: How many kinds of likeness are pooled around each cut.
    """

    window: int = 24
    channels: int = 64
    lstm_units: int = 32
    link_units: int = 16
    affinities: int = 8
    context = 16 + _SIDE  # The furthest link of the furthest shot.

    def __call__(self, features: Features, present: Present, *, train: bool = False) -> CutLogits:
        return self.segment_level(self.clip_level(features)[:, self.context - 1 : -self.context])

    @nn.compact
    def segment_level(self, clips: Float[Array, "batch cut channel"]) -> CutLogits:
        clips = clips.swapaxes(0, 1)
        segments = WindowedBiLSTM(self.lstm_units, self.window, name="segment")(clips)
        both = jnp.concatenate([clips, average_windows(segments, len(clips))], axis=-1)
        hidden = nn.relu(nn.Dense(self.lstm_units, name="head")(both))
        return nn.Dense(2, name="logits")(hidden).swapaxes(0, 1)

    @nn.compact
    def clip_level(self, features: Features) -> Float[Array, "batch shot channel"]:
        """Describes the cut after each shot, from the shots around it. Zero where the film has no cut."""
        is_shot, is_cut = _inside_film(features["timeline"])
        links = jnp.where(is_shot[..., None, None, None], features["links"], 0)
        timeline = jnp.where(is_shot[..., None], features["timeline"], 0)
        affinities, film = self._fused(links, features["profiles"][:, 0])
        matches = _matches(affinities, links[..., 0].max(axis=2))
        nearby = _gathered(timeline[:, :, None], np.arange(-1, 3), 0)
        around = [part.reshape(*is_shot.shape, -1) for part in (matches, nearby)]
        clips = nn.Dense(self.channels, name="clip")(jnp.concatenate(around, axis=-1))
        clips = nn.relu(clips + nn.Dense(self.channels, name="film")(film)[:, None])
        clips += nn.relu(nn.Dense(self.channels, name="clip_mix")(clips))
        return jnp.where(is_cut[..., None], clips, 0)

    def _fused(
        self,
        links: Float[Array, "batch shot modality reach measure"],
        profiles: Float[Array, "batch modality trait"],
    ) -> tuple[Affinities, Float[Array, "batch unit"]]:
        """Each pair of shots over all modalities, and what the trusted modalities are like."""
        traits = nn.relu(nn.Dense(self.channels, name="profile")(profiles))
        log_trust, gain, bias, summary = jnp.split(nn.Dense(4 * self.link_units, name="trust")(traits), 4, -1)
        trust = jnp.exp(log_trust.clip(max=_LARGEST_LOG))

        # A link layer for each modality, made from the shared one. Measure 0 carries its bias, and since
        # trust is positive it passes through the ReLU.
        shared = self.param("link", nn.initializers.lecun_normal(), (links.shape[-1], self.link_units))
        kernels = (shared * (1 + gain[:, :, None])).at[:, :, 0].add(bias) * trust[:, :, None]
        units = nn.relu(jnp.einsum("bsmld,bmdu->bmslu", links, kernels))
        # On a CPU, adding the modalities one by one is several times faster than a reduction.
        fused = sum(jnp.unstack(units, axis=1)) / (1 + jnp.einsum("bsml,bmu->bslu", links[..., 0], trust))
        trust *= profiles[..., :1]
        film = (trust * summary).sum(axis=1) / (1 + trust.sum(axis=1))

        by_lag = self.param("lags", nn.initializers.normal(0.3), fused.shape[2:])
        pairs = nn.relu(nn.Dense(self.link_units, name="pair")(fused) + by_lag)
        return _LARGEST_LOG * nn.soft_sign(
            nn.Dense(self.affinities, name="affinity")(pairs) / _LARGEST_LOG
        ), film


def _inside_film(timeline: Float[Array, "batch shot trait"]) -> tuple[Bool[Array, "batch shot"], ...]:
    """Which rows are shots, and which have a cut after them. Beyond a film, its end shots repeat."""
    is_first, is_last, is_filled = (timeline[..., trait] > 0 for trait in range(3))
    is_before = jnp.pad(is_first[:, 1:], ((0, 0), (0, 1)))
    is_after = jnp.pad(is_last[:, :-1], ((0, 0), (1, 0)))
    is_shot = is_filled & ~is_before & ~is_after
    return is_shot, is_shot & ~is_last


def _gathered(
    table: Float[Array, "batch shot column unit"], offsets: ArrayLike, columns: ArrayLike
) -> Float[Array, "batch shot pick unit"]:
    """At [i, k], the table's [i + offsets[k], columns[k]]; zero beyond the ends.

    One gather compiles several times faster than a slice for each pick.
    """
    shots = table.shape[1]
    rows = np.arange(shots)[:, None] + np.asarray(offsets)
    padded = jnp.pad(table, ((0, 0), (0, 1), (0, 0), (0, 0)))
    return padded[:, np.where((rows >= 0) & (rows < shots), rows, shots), np.asarray(columns)]


def _matches(
    affinities: Affinities, known: Float[Array, "batch shot reach"]
) -> Float[Array, "batch shot match affinity"]:
    """For the cut after each shot, how well each shot near it matches the other side, and its own."""
    forward = jnp.concatenate([jnp.exp(affinities), jnp.ones_like(known)[..., None]], -1) * known[..., None]
    lags = np.arange(known.shape[2])
    backward = _gathered(forward, -1 - lags, lags)
    table = jnp.concatenate([_pools(forward), _pools(backward), affinities * known[..., None]], axis=2)
    onward, back, single = 0, _SIDE, 2 * _SIDE  # Where each part of the table starts.
    picks = []
    for distance in range(_SIDE):
        before, after = -distance, 1 + distance
        picks += [(before, onward + distance), (after, back + distance), (before, back), (after, onward)]
    picks += [(before, single + after - before - 1) for before, after in _NEAREST_PAIRS]
    return _gathered(table, *np.transpose(picks))


def _pools(links: Float[Array, "batch shot reach affinity+1"]) -> Float[Array, "batch shot side affinity"]:
    """At [i, s], the log of the mean of shot i's links, without its s nearest. The last column counts them.

    Links are exponentials, so that a pool is a mean if they vary little and a maximum if they vary much.
    """
    is_pooled = np.arange(links.shape[2]) >= np.arange(_SIDE)[:, None]
    totals = jnp.log(jnp.einsum("sl,bila->bisa", is_pooled.astype(np.float32), links) + _EMPTY_POOL)
    return totals[..., :-1] - totals[..., -1:]
