"""The features that an encoder gives a story's shots, from useless to clear."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lgss_jax.simulation.draws import Draws
from lgss_jax.simulation.genres import Style, Trait
from lgss_jax.simulation.story import Story

WIDTH = 64
_MOST_SHARED = 0.8  # Of the variance: two encoders see partly the same things.
_PART_OFFSET = 5
_COUNT_SHARES = {1: 0.17, 2: 0.4, 3: 0.27, 4: 0.06, 5: 0.04, 6: 0.03, 7: 0.03}  # Of films, by modalities.
_GAPS_CHANCE = 0.15  # That a modality which usually has every shot lacks some.

# The compiler would otherwise compute a value again for every element that uses it.
_once = jax.lax.optimization_barrier


class Encoder(NamedTuple):
    """A modality's traits. The defaults are those of a weak network for pictures.

    Attributes:
      clarity: The share of the variance that lasts through a scene. The next four are shares of that.
      labelled: What follows the labels exactly.
      beat, drift: What changes from beat to beat, and what wanders more than the story does.
      returns: Of the rest, what comes back with a location.
      subject, setup: Shares of the remaining variance: who or what is shown, and from where.
      steepness: How fast the variance falls from one axis to the next. Few axes make chance likenesses.
      grain: How much faster it falls for what lasts than for the rest, so that fine detail is noise.
      skew: How much a few large values dominate, as in a histogram.
      offset: The size of what all shots have in common, which raises every cosine.
      missing: The share of shots that have no row.
    """

    clarity: Trait = (0.15, 0.52)
    labelled: Trait = (0, 0)
    beat: Trait = (0.15, 0.45)
    drift: Trait = (0, 0.1)
    returns: Trait = (0.4, 0.9)
    subject: Trait = (0.05, 0.25)
    setup: Trait = (0.35, 0.85)
    steepness: Trait = (0.25, 0.55)
    grain: Trait = (0, 0.3)
    skew: Trait = (0.05, 0.5)
    offset: Trait = (0.8, 1.2)
    missing: Trait = (0, 0)


ENCODERS = {
    "weak picture": Encoder(),
    "strong picture": Encoder(
        clarity=(0.3, 0.7), subject=(0.1, 0.45), setup=(0.5, 0.95), steepness=(0.1, 0.5), offset=(0, 1)
    ),
    "histogram": Encoder(
        clarity=(0.55, 0.94),
        beat=(0.05, 0.3),
        subject=(0, 0.2),
        setup=(0.4, 0.95),
        steepness=(0.65, 1.1),
        grain=(0.1, 0.6),
        skew=(0.5, 1.3),
        offset=(0.3, 0.7),
    ),
    "cast": Encoder(clarity=(0, 0.25), subject=(0.4, 0.9), offset=(0, 0.8), missing=(0.05, 0.6)),
    "sound": Encoder(
        clarity=(0.2, 0.9),
        labelled=(0, 0.4),
        drift=(0, 0.5),
        returns=(0, 0.7),
        subject=(0, 0.15),
        setup=(0, 0.1),
        steepness=(0.4, 1.3),
        offset=(0, 3),
    ),
    "clear": Encoder(
        clarity=(0.25, 0.97),
        labelled=(0.8, 1.5),
        subject=(-0.2, 0.1),
        setup=(-0.5, 0.5),
        steepness=(-0.3, 0.4),
        grain=(-0.3, 0.2),
        skew=(0.01, 0.3),
        offset=(-1, 1.2),
    ),
    "useless": Encoder(
        clarity=(-0.1, 0.04),
        subject=(-0.3, 0.2),
        setup=(-0.6, 0.4),
        steepness=(-0.5, 1),
        offset=(-1, 2),
    ),
}
"""A value drawn below 0 counts as 0, and a share above 1 as 1, so that the pure cases occur."""

# How often each is a film's first modality, its second, and any later one.
ENCODER_SHARES = (
    (0.45, 0.28, 0.2, 0.01, 0.01, 0.04, 0.01),
    (0.1, 0.05, 0.65, 0.04, 0.06, 0.04, 0.06),
    (0.14, 0.08, 0.06, 0.16, 0.22, 0.09, 0.25),
)


class Look(NamedTuple):
    rows: Float[Array, "*modality shot width"]
    present: Bool[Array, "*modality shot"]


Part = Callable[[Int[Array, " shot"]], Float[Array, "shot width"]]
"""Each call gives new random vectors, one for each number, so that shots with one number share theirs."""


def draw_looks(key: PRNGKeyArray, style: Style, story: Story, modalities: int) -> Look:
    vectors_key, *keys = jax.random.split(key, 1 + modalities)
    vectors = jax.random.normal(vectors_key, (1 + modalities, len(story.scene), WIDTH))
    shares = jnp.asarray(ENCODER_SHARES)[np.arange(modalities).clip(max=len(ENCODER_SHARES) - 1)]
    draw = jax.vmap(_draw_look, (0, 0, 0, None, None, None))
    return draw(jnp.stack(keys), shares, vectors[1:], vectors[0], style, story)


def _draw_look(
    key: PRNGKeyArray,
    shares: Float[Array, " encoder"],
    own: Float[Array, "id width"],
    common: Float[Array, "id width"],
    style: Style,
    story: Story,
) -> Look:
    film, per_shot, per_axis = map(Draws, jax.random.split(key, 3), [(), story.scene.shape, (WIDTH,)])
    encoder = film.traits(list(ENCODERS.values()), film.choice(shares))
    encoder = Encoder(*(trait.clip(0) for trait in encoder))
    vectors = _once(_blend(film.uniform(0, _MOST_SHARED), common, own))
    offsets = itertools.count(step=_PART_OFFSET)

    def part(ids: Int[Array, " shot"]) -> Float[Array, "shot width"]:
        # Other rows with other signs are as good as new ones, and far cheaper.
        offset = next(offsets)
        return _once(vectors[_once((ids + offset) % len(ids))]) * _once(jnp.sign(common[offset % len(ids)]))

    lasting = _lasting(encoder, style, story, part)
    fidelity = (encoder.setup * per_shot.uniform(0.6, 1.3)).clip(max=0.99)[:, None]
    subject = jnp.where(story.is_wide, len(own) - 1, story.subject)  # Wide shots look somewhat alike.
    passing = _blend(fidelity, part(story.setup), part(jnp.arange(len(own))))
    passing = _blend(encoder.subject, part(subject), passing)
    passing *= _once(jnp.exp(film.uniform(0, 0.35) * per_axis.normal()))  # Some axes jump within scenes.
    odds = encoder.clarity / (1 - encoder.clarity)
    odds *= jnp.where(encoder.labelled >= 1, 1, story.tie[:, None] ** 2)
    lasting *= _spectrum(encoder.steepness + encoder.grain)
    passing *= _spectrum(encoder.steepness)
    latent = _blend(odds / (1 + odds), lasting, passing / jnp.sqrt(jnp.mean(passing**2)))

    missing = jnp.where(film.chance(_GAPS_CHANCE), film.uniform(0, 0.7) ** 2, 0) + encoder.missing
    # Gaps come in runs, as silence does, or one by one.
    luck = _blend(film.uniform(), story.drift @ per_shot.normal(), per_shot.normal())
    return Look(_activations(encoder, latent, per_axis), jax.scipy.special.ndtr(luck) >= missing)


def _blend(share: Array, one: Array, other: Array) -> Array:
    """Of two independent arrays of unit variance, with this share of it from the first."""
    weight, other_weight = _once((jnp.sqrt(share.clip(0, 1)), jnp.sqrt(1 - share.clip(0, 1))))
    return weight * one + other_weight * other


def _lasting(encoder: Encoder, style: Style, story: Story, part: Part) -> Float[Array, "shot width"]:
    look = _blend(encoder.returns, part(story.location), part(story.scene))
    look = _blend(style.sequence_share, part(story.sequence), look)
    look = _blend(encoder.beat, part(story.beat), look)
    look = _blend(style.wanders + encoder.drift, story.drift @ part(jnp.arange(len(story.scene))), look)
    return _blend(encoder.labelled, part(story.labelled_scene), look)


def _spectrum(steepness: Array) -> Float[Array, " axis"]:
    scales = (2.0 + jnp.arange(WIDTH)) ** -steepness
    return _once(scales / jnp.sqrt(jnp.mean(scales**2)))


def _cosine_basis() -> Float[np.ndarray, "axis width"]:
    """Orthonormal, from smooth to jagged, so that a steep encoder gives smooth histograms."""
    basis = np.cos(np.pi / WIDTH * np.outer(np.arange(WIDTH) + 0.5, np.arange(WIDTH) + 0.5))
    return basis * np.sqrt(2 / WIDTH)


def _activations(
    encoder: Encoder, latent: Float[Array, "shot width"], per_axis: Draws
) -> Float[Array, "shot width"]:
    values = latent @ _cosine_basis()
    # Some values are usually large, as some hues are in every shot.
    values = jnp.exp(encoder.skew * (values + 0.7 * encoder.skew * _once(per_axis.normal())))
    usual = values.mean(axis=1, keepdims=True)
    deviations = values / usual - 1
    return deviations + encoder.offset * deviations.std()


def modality_count(film: Draws, allowed: range) -> Int[Array, ""]:
    shares = np.array([_COUNT_SHARES[count] for count in allowed])
    return allowed[0] + film.choice(jnp.asarray(shares / shares.sum()))
