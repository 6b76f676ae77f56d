"""Joins clips with cuts, dissolves, wipes and fades, and records where they are."""

from collections.abc import Callable, Iterator

import numpy as np

from lgss_jax.shots.transitions import Transition
from lgss_jax.synthetic.gradual import dissolve, fade, wipe
from lgss_jax.synthetic.layers import Clip
from lgss_jax.synthetic.randomness import Random, happens, log_uniform

# Far more are gradual than in a real film, since those are the hard ones to learn.
_CHANCES = {"cut": 0.5, "dissolve": 0.3, "wipe": 0.1, "fade": 0.1}
_MIXERS = {"dissolve": dissolve, "wipe": wipe, "fade": fade}

_LOG_MEDIAN_FRAMES = 2.7  # Of a gradual transition: 15 frames.
_LOG_SPREAD = 0.85
_SHORTEST_GRADUAL = 2
_SHORTEST_WIPE, _LONGEST_WIPE = 5, 50


def edit(
    random: Random,
    shoot: Callable[[int], Clip],
    shots: int,
    transitions: list[Transition],
    longest: int = 110,
) -> Iterator[Clip]:
    """Yields a film piece by piece, so that a long one need not fit in memory.

    Args:
      random: Chooses the transitions, and the shots' lengths.
      shoot: Gives the next shot, with as many frames as it is asked for: 2 or more.
      shots: How many the film has.
      transitions: The film's true transitions are appended to this, as their frames are yielded.
      longest: The most frames of a dissolve.
    """
    # A shot has a head that is mixed with the last shot, a plain body, and a tail for the next.
    kind: str | None = None  # Of the transition into this shot.
    head_frames = 0
    last_tail = np.zeros(0)
    position = 0
    for number in range(shots):
        next_kind = _random_kind(random) if number < shots - 1 else "cut"
        tail_frames = _tail_frames(random, next_kind, longest)
        body_frames = _body_frames(random, between_cuts=kind == "cut" and next_kind == "cut")
        clip = shoot(head_frames + body_frames + tail_frames)
        head, body, tail = np.split(clip, [head_frames, head_frames + body_frames])

        if kind == "cut":
            transitions.append(Transition(kind, position, position))
        elif kind is not None:
            mixed = _MIXERS[kind](random, last_tail, head)
            transitions.append(Transition(kind, position, position + len(mixed) - 1))
            yield mixed
            position += len(mixed)
        yield body
        position += body_frames

        kind, last_tail = next_kind, tail
        head_frames = _fade_in_frames(random, tail_frames) if kind == "fade" else tail_frames


def _random_kind(random: Random) -> str:
    return str(random.choice(list(_CHANCES), p=list(_CHANCES.values())))


def _body_frames(random: Random, *, between_cuts: bool) -> int:
    if between_cuts and happens(random, 0.2):  # As in a fast montage.
        return int(random.integers(2, 7))
    return int(log_uniform(random, 12, 130))


def _tail_frames(random: Random, kind: str, longest: int) -> int:
    """How many of a shot's frames go into the transition after it."""
    frames = int(np.clip(random.lognormal(_LOG_MEDIAN_FRAMES, _LOG_SPREAD), _SHORTEST_GRADUAL, longest))
    fades_out = happens(random, 0.85)
    if kind == "cut":
        return 0
    if kind == "wipe":
        return min(max(frames, _SHORTEST_WIPE), _LONGEST_WIPE)
    if kind == "fade":
        return frames // 2 if fades_out else 0
    return frames


def _fade_in_frames(random: Random, fade_out_frames: int) -> int:
    """As long as the fade out, of another length, or none. A fade has at least one of the two."""
    if fade_out_frames and happens(random, 0.5):
        frames = int(log_uniform(random, 2, 40))
        return frames if happens(random, 0.7) else 0
    if fade_out_frames:
        return fade_out_frames
    return int(log_uniform(random, 2, 40))
