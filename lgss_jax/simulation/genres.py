"""How films are built, by genre. Each film draws its own value from each range."""

from typing import Any, NamedTuple

from lgss_jax.simulation.draws import Draws

Trait = Any
"""A range in the tables, and a number once it is drawn."""


class Style(NamedTuple):
    """A film's traits. The defaults are a drama's.

    Attributes:
      log_scene_shots, scene_spread: The mean and standard deviation of the log of a scene's shots.
      anchored: Above a half, every other scene is a short return to a studio.
      new_sequence: The chance that a scene opens a sequence, which is a run of related scenes.
      sequence_share: How much of what a scene's shots have in common is their sequence's.
      wanders: How much of it changes slowly from shot to shot, whatever the scene.
      stays, alternates, returns: The chances that a scene is set where the last one was, where the one
        before that was, and where any earlier one was.
      new_beat: The chance that a shot moves the action on within its scene.
      intercut, montage: The chances that a scene alternates between two strands, and that it is a quick
        run of loosely related shots.
      repeats: The chance that a shot comes back to an earlier camera set-up.
      establishes: The chance that a scene opens on a wide shot that is little like the rest.
      disputed: The chance that a boundary is labelled one shot from where the pictures change.
      lumped: The chance that such a change is no boundary at all, since the story goes on.
      seamless: The chance that a boundary looks like no more than a new beat.
      has_video: Above 0, the film comes with the evidence at its cuts.
      unseen: If so, the chance that a boundary changes no picture, and only a fade or the sound marks it.
      log_seconds, shot_spread: The mean log length of a shot, and the part of its spread that is its own.
      pace_spread: The part that it shares with its neighbours.
      lingers: How much longer a scene's last shots are, in the log.
    """

    log_scene_shots: Trait = (1.2, 2.5)
    scene_spread: Trait = (0.8, 1.35)
    anchored: Trait = (0, 0)
    new_sequence: Trait = (0.4, 1)
    sequence_share: Trait = (0, 0.3)
    wanders: Trait = (0, 0.2)
    stays: Trait = (0, 0.08)
    alternates: Trait = (-0.1, 0.35)
    returns: Trait = (0, 0.3)
    new_beat: Trait = (0.05, 0.3)
    intercut: Trait = (0, 0.15)
    montage: Trait = (0, 0.15)
    repeats: Trait = (0.15, 0.7)
    establishes: Trait = (0.1, 0.6)
    disputed: Trait = (0, 0.12)
    lumped: Trait = (0, 0.3)
    seamless: Trait = (0, 0.14)
    has_video: Trait = (-0.55, 0.45)
    unseen: Trait = (-0.2, 0.6)
    log_seconds: Trait = (0.8, 2.4)
    shot_spread: Trait = (0.55, 0.9)
    pace_spread: Trait = (0.25, 0.55)
    lingers: Trait = (0, 0.8)


GENRES = {
    "drama": Style(),
    "documentary": Style(
        log_scene_shots=(1.45, 1.95),
        scene_spread=(0.65, 0.9),
        new_sequence=(0.15, 0.45),
        sequence_share=(0.35, 0.7),
        wanders=(0.2, 0.5),
        stays=(0, 0.15),
        alternates=(0, 0.06),
        returns=(0, 0.05),
        new_beat=(0.15, 0.4),
        intercut=(0, 0.1),
        montage=(0, 0.05),
        repeats=(0.1, 0.35),
        disputed=(0, 0.08),
        lumped=(0.05, 0.3),
        seamless=(0.03, 0.2),
        log_seconds=(1.3, 1.8),
        shot_spread=(0.38, 0.55),
        pace_spread=(0.3, 0.55),
        lingers=(0.15, 0.5),
    ),
    "news": Style(
        log_scene_shots=(1.8, 2.9),
        scene_spread=(0.4, 0.9),
        anchored=(1, 1),
        stays=(0, 0),
        alternates=(0, 0),
        returns=(0, 0.05),
        new_beat=(0.1, 0.35),
        repeats=(0.05, 0.3),
        disputed=(0, 0.03),
        lumped=(0, 0.03),
        seamless=(0, 0.03),
        log_seconds=(1.2, 1.9),
        shot_spread=(0.4, 0.7),
    ),
    "talk show": Style(
        log_scene_shots=(2.5, 4),
        scene_spread=(0.5, 1.1),
        stays=(0, 0.3),
        alternates=(0.2, 0.7),
        new_beat=(0, 0.03),
        intercut=(0, 0),
        repeats=(0.75, 0.97),
        lumped=(0, 0.1),
        seamless=(0, 0.4),
        disputed=(0, 0.05),
    ),
    "montage": Style(
        log_scene_shots=(1, 2.5),
        scene_spread=(0.3, 1),
        montage=(0, 0.8),
        repeats=(0, 0.15),
        establishes=(0, 0.2),
        lumped=(0, 0.1),
        seamless=(-0.2, 0.5),
        disputed=(0, 0.05),
        log_seconds=(0.2, 1.6),
        shot_spread=(0.2, 0.7),
        lingers=(0, 0.2),
    ),
}
GENRE_SHARES = (0.52, 0.3, 0.05, 0.05, 0.08)


def draw_style(film: Draws) -> Style:
    return film.traits(list(GENRES.values()), film.choice(GENRE_SHARES))
