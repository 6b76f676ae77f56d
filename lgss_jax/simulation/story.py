"""What happens in a film: its scenes, where they are set, and how they are shot and cut.

Sequences hold scenes, scenes hold beats, and beats hold shots from a few camera set-ups. Only the scenes are
labelled, so the levels above and below them are what makes the task hard.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lgss_jax.simulation.draws import Draws
from lgss_jax.simulation.genres import Style

Ids = Int[Array, " shot"]
"""Shots with the same number have the thing in common. Numbers are below the count of shots."""
Flags = Bool[Array, " shot"]

_TITLES_CHANCE = 0.6  # That a whole film opens, and that it closes, with a scene of a shot or two.
_LOOKS_BACK = (0.1, 0.55, 0.15, 0.1, 0.04, 0.03, 0.03)  # How often a set-up returns after 1, 2, ... shots.
_REVISIT_CHANCE = 0.35  # That a new set-up at a known location is one from the last visit.
_CLOSES_WIDE = 0.5  # As a share of the chance of opening wide.
_SUBJECTS_PER_SCENE = 3
_USUAL_SCENE_SHOTS = 11  # Around a shot that is picked at random.
_SECONDS = (0.25, 180.0)
_EQUAL_LENGTHS_CHANCE = 0.03  # As in a dataset that came without shot lists.


class Story(NamedTuple):
    """A film's shots. `labelled_scene` differs from `scene` where a labeller would not follow the pictures.

    Attributes:
      is_wide: An establishing shot or an insert.
      ends_unseen: A boundary follows that no picture shows.
      tie: How strongly the shot shows its scene, around 1.
      drift: Row i weighs independent numbers, one a shot, into one that wanders slowly through the film.
    """

    labelled_scene: Ids
    sequence: Ids
    location: Ids
    scene: Ids
    beat: Ids
    setup: Ids
    subject: Ids
    is_wide: Flags
    is_montage: Flags
    ends_unseen: Flags
    tie: Float[Array, " shot"]
    drift: Float[Array, "shot shot"]
    seconds: Float[Array, " shot"]


def opens(ids: Ids) -> Flags:
    """Whether each shot is the first of its run."""
    return jnp.diff(ids, prepend=-1) != 0


def closes(ids: Ids) -> Flags:
    return jnp.diff(ids, append=-1) != 0


def draw_story(key: PRNGKeyArray, style: Style, size: int, shots: Int[Array, ""], is_whole: Array) -> Story:
    """Arrays of `size` shots, of which the film takes the first `shots`. A clip, not whole, has no titles."""
    film_key, *keys = jax.random.split(key, 3)
    film, (per_scene, per_shot) = Draws(film_key), (Draws(own, (size,)) for own in keys)
    index = jnp.arange(size)
    is_studio = (style.anchored > 0.5) & (index % 2 == 0)
    ends = _scene_ends(film, per_scene, style, is_studio, jnp.where(is_whole, shots, 0))
    slips = jnp.where(per_scene.chance(style.disputed), 2 * per_scene.below(2) - 1, 0)
    # A scene is as the pictures have it, and a labeller may see one more or one less. An episode ends
    # wherever either does.
    luck = per_scene.uniform()
    is_unseen = per_scene.chance(style.unseen) & (style.has_video > 0) & (luck < 1 - style.lumped)
    labelled_ends = jnp.where(luck > 1 - style.lumped, size, ends + jnp.where(is_unseen, 0, slips))
    labelled_scene = _numbered(labelled_ends)
    unseen = closes(_numbered(jnp.where(is_unseen, ends, size)))
    ends = jnp.where(is_unseen, size, ends)
    scene = _numbered(jnp.where(luck < style.seamless, size, ends))
    episode = _numbered(ends)
    turns = opens(episode) | per_shot.chance(style.new_beat)

    last_visit = _last_visits(per_scene, style, is_studio)
    sequence = jnp.cumsum(per_scene.chance(style.new_sequence).at[0].set(False))
    location = _origins(last_visit)
    is_montage = per_scene.chance(style.montage)[scene]
    is_intercut = per_scene.chance(style.intercut)[scene]
    beat_start = jax.lax.cummax(jnp.where(turns, index, 0))
    strand = jnp.cumsum(per_shot.chance(0.4)) % 2
    beat = jnp.where(is_intercut, jnp.minimum(_first_shots(scene) + strand, size - 1), beat_start)

    wide_chance = jnp.select(
        [opens(scene), closes(scene)],
        [style.establishes, _CLOSES_WIDE * style.establishes],
        film.uniform(0.02, 0.15),
    )
    is_wide = per_shot.chance(wide_chance) & ~is_studio[scene]
    repeats = jnp.where(is_montage, 0, style.repeats * per_scene.uniform(0.4, 1.6)[scene]).clip(max=0.97)
    setup = _setups(per_shot, scene, episode, beat, last_visit, repeats, is_wide)

    cast_size = film.log_uniform(3, 60).astype(int)
    subject = (per_scene.below(cast_size)[scene] + per_shot.below(_SUBJECTS_PER_SCENE))[setup] % size
    tie = jnp.exp(0.3 * per_scene.normal()[scene] + 0.35 * per_shot.normal()[setup])
    tie *= jnp.where(is_wide, per_shot.uniform(0.2, 1), 1) * jnp.where(is_montage, 0.6, 1)
    drift = _drift(film, scene)
    is_repeat = setup != index
    log_seconds = _log_seconds(
        film, per_scene, per_shot, style, _numbered(jnp.where(is_unseen, size, labelled_ends)), drift
    )
    log_seconds += 0.2 * is_wide - 0.1 * is_repeat - 0.4 * is_montage + is_studio[scene]
    seconds = jnp.where(film.chance(_EQUAL_LENGTHS_CHANCE), 4.0, jnp.exp(log_seconds).clip(*_SECONDS))
    return Story(
        *(labelled_scene, sequence[location][scene], location[scene], scene, beat, setup, subject),
        *(is_wide, is_montage, unseen, tie, drift, seconds),
    )


def _scene_ends(film: Draws, per_scene: Draws, style: Style, is_studio: Flags, last: Array) -> Ids:
    """The shot after each scene. If `last` is not 0, it ends a film that may have titles and credits."""
    lengths = jnp.exp(style.log_scene_shots + style.scene_spread * per_scene.normal())
    lengths = jnp.round(lengths).clip(1, len(lengths)).astype(int)
    brief = 1 + per_scene.choice((0.6, 0.25, 0.15))
    has_titles, has_credits = (film.chance(_TITLES_CHANCE) & (last > 0) for _ in range(2))
    is_titles = has_titles & (jnp.arange(len(lengths)) == 0)
    ends = jnp.cumsum(jnp.where(is_studio | is_titles, brief, lengths))
    return ends.at[-1].set(jnp.where(has_credits, last - brief[-1], ends[-1]))


def _numbered(ends: Ids) -> Ids:
    starts_scene = jnp.zeros(len(ends), bool).at[ends.clip(0)].set(True, mode="drop")
    return jnp.cumsum(starts_scene.at[0].set(False))


def _first_shots(ids: Ids) -> Ids:
    """The first shot of each shot's run."""
    return jax.lax.cummax(jnp.where(opens(ids), jnp.arange(len(ids)), 0))


def _origins(earlier: Ids) -> Ids:
    """Where each chain of references to an earlier item ends, at one that refers to itself."""
    return jax.lax.fori_loop(0, len(earlier).bit_length(), lambda _, links: links[links], earlier)


def _last_visits(per_scene: Draws, style: Style, is_studio: Flags) -> Int[Array, " scene"]:
    """For each scene, an earlier one at the same location, or else itself."""
    scene = jnp.arange(len(is_studio))
    back = jnp.select(
        [is_studio, *(per_scene.chance(one) for one in (style.stays, style.alternates, style.returns))],
        [2, 1, 2, per_scene.log_uniform(3, 30).astype(int)],
    )
    return jnp.where(back <= scene, scene - back, scene)


def _setups(
    per_shot: Draws,
    scene: Ids,
    episode: Ids,
    beat: Ids,
    last_visit: Ids,
    repeats: Float[Array, " shot"],
    is_wide: Flags,
) -> Ids:
    """Each shot's camera set-up, which is known by the first shot that used it."""
    shot = jnp.arange(len(scene))
    recent = (shot - 1 - per_shot.choice(_LOOKS_BACK)).clip(0)
    is_in_reach = (episode[recent] == episode) & ((beat[recent] == beat) | per_shot.chance(0.5))
    is_repeat = per_shot.chance(repeats) & is_in_reach & ~is_wide & ~is_wide[recent]

    sizes = jnp.bincount(scene, length=len(scene))
    visited = last_visit[scene]
    revisited = (jnp.cumsum(sizes) - sizes)[visited] + per_shot.below(sizes[visited])
    is_revisit = (visited < scene - 1) & per_shot.chance(_REVISIT_CHANCE)
    return _origins(jnp.select([is_repeat, is_revisit], [recent, revisited], shot))


def _drift(film: Draws, scene: Ids) -> Float[Array, "shot shot"]:
    """An autoregressive process, which forgets faster at the end of a scene."""
    time = jnp.cumsum(1 / film.log_uniform(3, 25) + film.uniform(0, 0.9) * opens(scene))
    weights = jnp.tril(jnp.exp(-jnp.abs(time[:, None] - time)))
    return weights / jnp.linalg.norm(weights, axis=1, keepdims=True)


def _log_seconds(
    film: Draws, per_scene: Draws, per_shot: Draws, style: Style, scene: Ids, drift: Float[Array, "shot shot"]
) -> Float[Array, " shot"]:
    """Scenes of few shots are slow ones, and the cutting slows towards both ends of a scene."""
    sizes = jnp.bincount(scene, length=len(scene))[scene]
    shots_before = jnp.arange(len(scene)) - _first_shots(scene)
    shots_after = sizes - 1 - shots_before
    pace = 0.6 * per_scene.normal()[scene] + 0.8 * drift @ per_shot.normal()
    slowness = -film.uniform(0.1, 0.35) * jnp.log(sizes.clip(max=30) / _USUAL_SCENE_SHOTS)
    closing = style.lingers * 0.3**shots_after
    opening = style.lingers * film.uniform(0, 1) * 0.6**shots_before
    spread = style.shot_spread * jnp.where(opens(scene) | closes(scene), film.uniform(1, 1.3), 1)
    own = spread * per_shot.normal()
    return style.log_seconds + style.pace_spread * pace + slowness + closing + opening + own
