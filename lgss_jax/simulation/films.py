"""Whole simulated films and clips, as arrays on the device and as `Film`s."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lgss_jax import cut_evidence
from lgss_jax.errors import InputError
from lgss_jax.film import UNKNOWN, Film
from lgss_jax.simulation.cuts import draw_evidence
from lgss_jax.simulation.draws import Draws
from lgss_jax.simulation.genres import draw_style
from lgss_jax.simulation.looks import draw_looks, modality_count
from lgss_jax.simulation.story import closes, draw_story
from lgss_jax.support.compilation import tuned_jit
from lgss_jax.synthetic.features import consecutive_shots

MOST_MODALITIES = 7
_ANY_MODALITIES = range(1, MOST_MODALITIES + 1)
MOST_SHOTS = 4096
_SIZES = (512, MOST_SHOTS)  # Films are drawn at one of these, so that little is compiled.
_CLIP_SCENES = (0.46, 0.38, 0.07, 0.04, 0.02, 0.02, 0.01)  # How often a clip has 1, 2, ... scenes.
_FPS = 25.0


class Simulated(NamedTuple):
    """A film padded to a fixed size. Beyond its shots and its modalities, nothing is present.

    Attributes:
      labels: For the cut after each shot; -1 from the last shot on.
    """

    shots: Int[Array, ""]
    rows: Float[Array, "modality shot width"]
    present: Bool[Array, "modality shot"]
    seconds: Float[Array, " shot"]
    evidence: Float[Array, "shot column"]
    labels: Int[Array, " shot"]


def simulate(
    key: PRNGKeyArray,
    shots: Int[Array, ""] | int,
    is_whole: Bool[Array, ""] | bool,
    *,
    size: int,
    modalities: range = _ANY_MODALITIES,
) -> Simulated:
    """Draws a film. It can be jitted, and mapped over its first three arguments.

    Args:
      key: Decides everything.
      shots: How many the film has, up to `size`.
      is_whole: If not, it is a clip of one or a few scenes, which may end before `shots`.
      size: The arrays' length.
      modalities: How many it may have.
    """
    film_key, story_key, looks_key, cuts_key = jax.random.split(key, 4)
    film, shots = Draws(film_key), jnp.asarray(shots)
    style = draw_style(film)
    clip_boundaries = film.choice(_CLIP_SCENES)
    # An excerpt that lies within one scene is more often from a long one.
    is_one_scene = ~jnp.asarray(is_whole) & (clip_boundaries == 0)
    style = style._replace(log_scene_shots=style.log_scene_shots + jnp.where(is_one_scene, 0.3, 0))
    story = draw_story(story_key, style, size, shots, jnp.asarray(is_whole))
    clip_shots = (story.labelled_scene <= clip_boundaries).sum()
    shots = jnp.where(is_whole, shots, jnp.minimum(clip_shots.clip(2), shots))
    is_shot, is_cut = jnp.arange(size) < shots, jnp.arange(size) < shots - 1

    rows, present = draw_looks(looks_key, style, story, modalities[-1])
    present &= is_shot & (jnp.arange(modalities[-1]) < modality_count(film, modalities))[:, None]
    return Simulated(
        shots=shots,
        rows=jnp.where(present[..., None], rows, 0),
        present=present,
        seconds=story.seconds,
        evidence=jnp.where(is_cut[:, None], draw_evidence(cuts_key, style, story), 0),
        labels=jnp.where(is_cut, closes(story.labelled_scene), UNKNOWN),
    )


@functools.partial(tuned_jit, static_argnames="size")
def from_seed(seed: Array, shots: Array, is_whole: Array, size: int) -> Simulated:
    return simulate(jax.random.key(seed), shots, is_whole, size=size)


def simulated_film(seed: int, shots: int = 400, *, clip: bool = False) -> Film:
    """A labelled film of a random genre, like those that the default model was trained on.

    Args:
      seed: The same arguments give the same film, named after this.
      shots: How many it has, from 1 to 4,096.
      clip: Whether to stop sooner, after one or a few scenes.

    Returns:
      The film, with `boundary`, the evidence at its cuts, and the modalities "look0" to "look6". Their
      names say nothing of their worth, and those that the film does not use are masked throughout.

    Raises:
      InputError: If `shots` is out of range.
    """
    if not 1 <= shots <= MOST_SHOTS:
        raise InputError(f"a simulated film has 1 to {MOST_SHOTS:,} shots, not {shots}")
    size = next(size for size in _SIZES if size >= shots)
    drawn = jax.device_get(from_seed(np.uint32(seed), np.int32(shots), not clip, size=size))
    kept, names = slice(drawn.shots), [f"look{number}" for number in range(MOST_MODALITIES)]
    features = dict(zip(names, drawn.rows[:, kept], strict=True))
    features[cut_evidence.MODALITY] = drawn.evidence[kept]
    return Film(
        name=f"simulated_{seed:05d}",
        shots=consecutive_shots(np.round(drawn.seconds[kept] * _FPS).astype(int)),
        features=features,
        present=dict(zip(names, drawn.present[:, kept], strict=True)),
        boundary=drawn.labels[kept][:-1],
        fps=_FPS,
        encoders=dict.fromkeys(features, "simulated"),
    )
