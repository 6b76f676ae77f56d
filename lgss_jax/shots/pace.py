"""Showing the network every video at about 25 steps a second, so that its reach is one of seconds.

Of a fast video it sees every second frame or fewer, and of a slow one each frame several times.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Float, Int

from lgss_jax.shots.miniatures import SIZE, Chunk, Packed
from lgss_jax.shots.transitions import Transition

STEPS_PER_SECOND = 25
_SLIDE_STEPS = 2 * STEPS_PER_SECOND  # A frame that stays for this long is a slide, and longer tells no more.
_LONGEST_HOLD = 4  # Any other is part of a moving picture, however slow, and must not pass for a still.
_PIXEL_STRIDE = 2  # A quarter of the pixels is plenty to tell which of a few frames changes most.


class Pace:
    """Turns one video's frames into steps, and afterwards the transitions among steps into frames."""

    def __init__(self) -> None:
        self._frame_of_step: list[Int[np.ndarray, " step"]] = []
        self._changes: list[Float[np.ndarray, " frame"]] = []

    def steps(self, chunks: Iterable[Chunk]) -> Iterator[Packed]:
        first, previous = 0, None
        for packed, seconds in chunks:
            luma = packed[:, :SIZE:_PIXEL_STRIDE, ::_PIXEL_STRIDE].astype(np.int16)
            changes = np.diff(luma, axis=0, prepend=luma[:1] if previous is None else previous)
            self._changes.append(np.abs(changes).mean(axis=(1, 2), dtype=np.float32))
            shown = np.repeat(np.arange(len(packed)), _showings(first, seconds))
            self._frame_of_step.append(first + shown)
            first, previous = first + len(packed), luma[-1:]
            if len(shown):
                yield packed[shown]

    def in_frames(self, transitions: Iterable[Transition]) -> list[Transition]:
        """A cut goes to the frame that changes most, of those that its step passed over."""
        frame_of_step, changes = np.concatenate(self._frame_of_step), np.concatenate(self._changes)
        found: list[Transition] = []
        for transition in transitions:
            before, first, last = frame_of_step[
                [transition.first_frame - 1, transition.first_frame, transition.last_frame]
            ].tolist()
            if transition.kind == "cut" and first > before:
                first = last = before + 1 + int(changes[before + 1 : first + 1].argmax())
            moved = transition._replace(first_frame=first, last_frame=last)
            if moved.next_shot > (found[-1].next_shot if found else 0):  # A held frame is several steps.
                found.append(moved)
        return found


def _showings(first: int, seconds: Float[np.ndarray, " frame"]) -> Int[np.ndarray, " frame"]:
    """How many steps each frame gets. From 17 to 37 frames a second, that is one."""
    steps = seconds * STEPS_PER_SECOND
    holds = np.where(np.round(steps) >= _SLIDE_STEPS, _SLIDE_STEPS, np.round(steps).clip(1, _LONGEST_HOLD))
    strides = np.maximum(np.round(1 / steps), 1)
    is_shown = (first + np.arange(len(seconds))) % strides == 0
    return np.where(is_shown, holds, 0).astype(int)
