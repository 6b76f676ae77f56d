"""The evidence at a story's cuts. In each film, each kind is absent, useless or telling."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from lgss_jax.cut_evidence import LONGEST_SECONDS, CutEvidence
from lgss_jax.simulation.draws import Draws
from lgss_jax.simulation.genres import Style
from lgss_jax.simulation.story import Flags, Story, closes

_SOUND_CHANCE, _SUBTITLES_CHANCE = 0.8, 0.4  # That a video has them.
_STEADY_CHANCE = 0.6  # That its background is an ambience, and not music.
_MOST_STEADY_DB = 5.0  # Speech moves the measure of an ambience by no more.

Columns = dict[str, Array]


def draw_evidence(key: PRNGKeyArray, style: Style, story: Story) -> Float[Array, "shot column"]:
    """The columns of `CutEvidence`, for the cut after each shot."""
    film, per_cut = map(Draws, jax.random.split(key), [(), story.scene.shape])
    is_boundary = closes(story.labelled_scene)
    has_video = style.has_video > 0
    is_heard = ~per_cut.chance(_sometimes(film, 0.2, 0.01, 0.5))  # Elsewhere, both sides are silent.
    has_sound = has_video & film.chance(_SOUND_CHANCE) & is_heard
    is_steady = film.chance(_STEADY_CHANCE)
    must_break = story.ends_unseen & has_sound & is_steady & per_cut.chance(film.uniform(0.4, 1))
    must_fade = story.ends_unseen & ~must_break
    kinds = {
        "has_picture": (has_video, _picture(film, per_cut, story, must_fade)),
        "has_sound": (has_sound, _sound(film, per_cut, story, must_break, is_steady)),
        "has_subtitles": (has_video & film.chance(_SUBTITLES_CHANCE), _subtitles(film, per_cut, is_boundary)),
    }
    columns: Columns = {}
    for flag, (is_there, own) in kinds.items():
        own[flag] = jnp.ones(len(is_boundary))
        columns |= {name: jnp.where(is_there, values, 0.0) for name, values in own.items()}
    return jnp.stack([columns[name] for name in CutEvidence._fields], axis=1)


def _sometimes(film: Draws, chance: float, low: float, high: float) -> Float[Array, ""]:
    """A rate that is 0 in most films."""
    return jnp.where(film.chance(chance), film.log_uniform(low, high), 0)


def _picture(film: Draws, per_cut: Draws, story: Story, must_fade: Flags) -> Columns:
    is_boundary = closes(story.labelled_scene)

    def transition(at_boundaries: Array, elsewhere: Array) -> Bool[Array, " shot"]:
        return per_cut.chance(elsewhere + jnp.where(is_boundary, at_boundaries, 0))

    fade = must_fade | transition(_sometimes(film, 0.7, 0.04, 1), _sometimes(film, 0.25, 0.001, 0.02))
    in_montage = jnp.where(story.is_montage, _sometimes(film, 0.4, 0.1, 0.9), 0)
    dissolve = transition(_sometimes(film, 0.65, 0.03, 0.9), in_montage + _sometimes(film, 0.6, 0.003, 0.15))
    wipe = transition(_sometimes(film, 0.15, 0.03, 0.8), _sometimes(film, 0.2, 0.002, 0.03))
    cut_to_black = transition(_sometimes(film, 0.4, 0.02, 0.4), _sometimes(film, 0.3, 0.002, 0.03))
    has_black = cut_to_black | (fade & per_cut.chance(0.8))
    black_seconds = jnp.exp(film.uniform(-2, 0) + 0.9 * per_cut.normal() + 0.3 * is_boundary)

    change = film.uniform(-1, 0.5) + film.uniform(0.5, 0.9) * per_cut.normal()
    change += film.uniform(0, 0.7) * closes(story.location) + film.uniform(0, 0.2) * closes(story.beat)
    change += 0.2 * (story.is_wide | jnp.roll(story.is_wide, -1)) - 1.5 * ~closes(story.setup)
    return {
        "fade": fade,
        "dissolve": dissolve & ~fade,
        "wipe": wipe & ~fade & ~dissolve,
        "black_seconds": jnp.where(has_black, black_seconds.clip(max=LONGEST_SECONDS), 0),
        "picture_change": jax.nn.sigmoid(change),
    }


def _sound(film: Draws, per_cut: Draws, story: Story, must_break: Flags, is_steady: Array) -> Columns:
    """Music and speech change the sound anywhere. In most films it also breaks at some of the boundaries."""
    is_boundary = closes(story.labelled_scene)
    breaks = must_break | is_boundary & per_cut.chance(film.uniform(-0.2, 1.2))
    breaks |= per_cut.chance(_sometimes(film, 0.2, 0.002, 0.03))
    unrest = 0.4 * story.drift @ per_cut.normal() + 0.9 * per_cut.normal()
    # Over a steady background a break stands out, and under music it does not.
    level = jnp.where(is_steady, film.uniform(-0.5, 0.5), film.uniform(0.9, 1.8))
    usual = jnp.exp(level + film.uniform(0.35, 0.8) * unrest)
    usual = jnp.where(is_steady, _MOST_STEADY_DB * jnp.tanh(usual / _MOST_STEADY_DB), usual)
    jump = jnp.exp(film.uniform(1.8, 2.6) + 0.25 * per_cut.normal())

    dips = is_boundary & per_cut.chance(film.uniform(-0.4, 0.6))
    dips |= per_cut.chance(_sometimes(film, 0.7, 0.003, 0.06))
    dip = film.log_uniform(0.2, 3) * (per_cut.normal() - film.uniform(0.5, 1.5))
    dip += jnp.where(dips, film.log_uniform(3, 25) * per_cut.uniform(0.3, 1.5), 0)
    return {"sound_change": jnp.hypot(usual, jnp.where(breaks, jump, 0)), "sound_dip": dip.clip(0)}


def _subtitles(film: Draws, per_cut: Draws, is_boundary: Flags) -> Columns:
    """Lines seldom run across a boundary, unless they are badly timed, and a scene often opens in silence."""
    telling = film.uniform(-0.2, 1.3).clip(0, 1) * is_boundary
    spell = jnp.cumsum(per_cut.chance(0.1) | (jnp.roll(is_boundary, 1) & per_cut.chance(0.5)))
    is_wordless = per_cut.chance(film.uniform(0, 0.6))[spell.clip(max=len(spell) - 1)]
    line_spans = per_cut.chance(film.uniform(0.15, 0.8) * (1 - 0.95 * telling)) & ~is_wordless
    usual = film.uniform(-0.7, 1) + 2.7 * is_wordless

    def silence(longer: float) -> Float[Array, " shot"]:
        seconds = jnp.exp(usual + 1.1 * per_cut.normal() + longer * telling)
        return jnp.where(line_spans, 0, seconds.clip(max=LONGEST_SECONDS))

    return {"line_spans": line_spans, "silence_before": silence(0.6), "silence_after": silence(1.2)}
