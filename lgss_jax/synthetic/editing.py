"""Joins clips with cuts, dissolves, wipes and fades, and records where they are."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lgss_jax.shots.transitions import Transition
from lgss_jax.synthetic.distractions import caption
from lgss_jax.synthetic.gradual import dissolve, fade, wipe
from lgss_jax.synthetic.layers import Clip
from lgss_jax.synthetic.randomness import Random, happens, log_uniform

_MIXERS = {"dissolve": dissolve, "wipe": wipe, "fade out": fade, "fade in": fade, "plain fade": fade}

_LOG_MEDIAN_FRAMES = 2.8  # Of a gradual transition: 16 frames.
_LOG_SPREAD = 0.85
_SHORTEST_GRADUAL = 2
_SHORTEST_WIPE, _LONGEST_WIPE = 5, 75
_SLOW_DISSOLVE_CHANCE = 0.12
_FADE_CHANCE = 0.72  # That a blank is entered, or left, by a fade and not by a cut.
_PAUSE_FRAMES = (0, 0, 1, 1, 2, 4, 10, 25, 60)
_SHORTEST_BLANK_SHOT = 5  # Between two cuts, a shorter one is a flash or a dropout.
_SHORTEST_TITLED_BLANK = 20

Colour = Float[np.ndarray, " 3"]


@dataclasses.dataclass(frozen=True)
class Style:
    """How a film is cut. By default far more is gradual than in a real one, since that is harder to find.

    Attributes:
      dissolves, wipes: Their shares of the transitions between pictures. The rest are cuts.
      blanks: The chance that a shot is of one plain colour, which is mostly faded to and from.
      haste: The chance that a shot has next to no frames of its own between its transitions.
      frames: The least and the most that other shots have.
      longest: The most frames of a dissolve.
    """

    dissolves: float = 0.32
    wipes: float = 0.2
    blanks: float = 0.1
    haste: float = 0.15
    frames: tuple[int, int] = (10, 100)
    longest: int = 130


MIXED = Style()


class _Joint(NamedTuple):
    """The transition between two shots, and how many frames of each it mixes."""

    kind: str
    frames: int = 0


def edit(
    random: Random,
    shoot: Callable[[int], Clip],
    shots: int,
    transitions: list[Transition],
    style: Style = MIXED,
) -> Iterator[Clip]:
    """Yields a film piece by piece, so that a long one need not fit in memory.

    Args:
      random: Chooses the transitions, and the shots' lengths.
      shoot: Gives the next shot, with as many frames as it is asked for: 1 or more.
      shots: How many the film has, blank ones included.
      transitions: The true transitions are appended to this, as their frames are yielded. A fade comes as
        its halves, "fade out" and "fade in", which `with_whole_fades` joins.
    """
    shape = shoot(1).shape[1:]
    blanks = _blanks(random, shots, style)
    joints = [
        _Joint("none"),
        *(_joint(random, *pair, style) for pair in itertools.pairwise(blanks)),
        _Joint("none"),
    ]
    # A shot has a head that is mixed with the last shot, a plain body, and a tail for the next.
    last_tail = np.zeros(0)
    position = 0
    for blank, (opening, closing) in zip(blanks, itertools.pairwise(joints), strict=True):
        body_frames = _body_frames(random, opening, closing, style, is_blank=blank is not None)
        frames = opening.frames + body_frames + closing.frames
        clip = shoot(frames) if blank is None else np.full((frames, *shape), blank, np.float32)
        head, body, tail = np.split(clip, [opening.frames, opening.frames + body_frames])
        if blank is not None and body_frames >= _SHORTEST_TITLED_BLANK and happens(random, 0.6):
            caption(random, body, passing=True, boxed=False)

        transitions += _transitions(opening, position)
        if opening.frames:
            yield _MIXERS[opening.kind](random, last_tail, head)
        yield body
        position += opening.frames + body_frames
        last_tail = tail


def _blanks(random: Random, shots: int, style: Style) -> list[Colour | None]:
    """Each shot's colour if it is blank: mostly black or white, and never like the blank before it."""
    blanks: list[Colour | None] = []
    for number in range(shots):
        last = blanks[-1] if blanks else None
        is_likelier = last is not None or number == 0
        colours = [
            np.zeros(3),
            np.full(3, 255.0),
            np.full(3, random.uniform(10, 220)),
            random.uniform(0, 255, 3),
        ]
        colour = colours[random.choice(len(colours), p=[0.55, 0.27, 0.09, 0.09])]
        is_new = last is None or np.abs(colour - last).max() > 60
        blanks.append(
            colour if is_new and happens(random, style.blanks * (3 if is_likelier else 1)) else None
        )
    return blanks


def _joint(random: Random, old: Colour | None, new: Colour | None, style: Style) -> _Joint:
    """`old` and `new` are the shots' colours if they are blank."""
    frames = int(np.clip(random.lognormal(_LOG_MEDIAN_FRAMES, _LOG_SPREAD), _SHORTEST_GRADUAL, style.longest))
    if old is None and new is None:
        choice = random.random()
        if choice < style.wipes:
            return _Joint("wipe", min(max(frames, _SHORTEST_WIPE), _LONGEST_WIPE))
        if happens(random, _SLOW_DISSOLVE_CHANCE):
            frames = int(random.uniform(0.3, 1) * style.longest)
        return _Joint("dissolve", frames) if choice < style.wipes + style.dissolves else _Joint("cut")
    if not happens(random, _FADE_CHANCE):
        return _Joint("cut")
    if old is not None and new is not None:
        return _Joint("plain fade", frames + _SHORTEST_GRADUAL)
    return _Joint("fade out" if old is None else "fade in", max(frames * 3 // 4, _SHORTEST_GRADUAL))


def _body_frames(random: Random, opening: _Joint, closing: _Joint, style: Style, *, is_blank: bool) -> int:
    between_graduals = bool(opening.frames and closing.frames)
    if is_blank and (opening.kind, closing.kind) == ("fade out", "fade in"):
        return int(random.choice(_PAUSE_FRAMES))
    if is_blank:
        return int(log_uniform(random, _SHORTEST_BLANK_SHOT, 120))
    if happens(random, style.haste):
        return int(random.choice([0, 0, 0, 1, 2, 5] if between_graduals else [1, 2, 2, 2, 3, 4, 5, 7]))
    return int(log_uniform(random, *style.frames))


def _transitions(joint: _Joint, first: int) -> list[Transition]:
    last, middle = first + joint.frames - 1, first + joint.frames // 2
    match joint.kind:
        case "none":
            return []
        case "cut":
            return [Transition("cut", first, first)]
        case "plain fade":  # From one blank to another: out of the first, and into the second.
            return [Transition("fade out", first, middle - 1), Transition("fade in", middle, last)]
    return [Transition(joint.kind, first, last)]
