"""The evidence at each cut of a video, from what has been read of it. Nothing is decoded here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from lgss_jax.cut_evidence import LONGEST_SECONDS, CutEvidence
from lgss_jax.features.sound_levels import SoundLevels
from lgss_jax.shots.transitions import Shots, Transition

ENCODER = "cut-evidence/1"

_BRIGHTEST_BLACK = 24  # In the luma of a frame's brightest block. Video black is 16; the rest is for noise.
_SLACK_FRAMES = 2  # By which a shot list may miss a cut.
_GRADUAL_FRAMES = range(6, 250)  # A shorter gap in a shot list is a cut, and a longer one leaves shots out.
# Luma spans 219 levels, and the chroma of most footage about 100.
_COLOUR_SPANS = np.array([219, 100, 100], np.float32)
_CHANGE_GAIN = 2.0  # Puts unrelated frames at about 0.6.
_LINE_OVERHANG_SECONDS = 0.1  # A line that is timed to a cut may miss it by a frame or two.

Frames = Int[np.ndarray, " cut"]
Values = Float[np.ndarray, " cut"]
Lines = Float[np.ndarray, "line 2"]
"""When each subtitle line comes and goes."""


class CutInputs(NamedTuple):
    """`shots` need not be the detected ones, and may have gaps or overlap."""

    detected: Shots
    shots: Int[np.ndarray, "shot 2"]
    sound: SoundLevels
    lines: Lines


def cut_rows(inputs: CutInputs) -> Float[np.ndarray, "shot column"]:
    """The modality of `lgss_jax.cut_evidence`."""
    detected, shots, sound, lines = inputs
    times, earlier, later = detected.frame_times, shots[:-1], shots[1:]
    transitions = detected.with_spans(shots).transitions
    before, after = _frames_beside(transitions, shots)
    black_seconds, lit_before, lit_after = _black_between(detected, before, after)
    kinds = np.array([_kind(*pair) for pair in zip(transitions, black_seconds > 0, strict=True)], str)
    picture_change = _colour_change(
        detected,
        np.maximum(lit_before - _SLACK_FRAMES, earlier[:, 0]),
        np.minimum(lit_after + _SLACK_FRAMES, later[:, 1]),
    )
    moments = times[np.column_stack([earlier[:, 0], before + 1, after, later[:, 1] + 1])]
    heard = np.array([sound.at_cut(*own) for own in moments.tolist()], float).reshape(-1, 3)
    lines = _lines_within(lines, times[detected.first_frame], times[-1])
    said = _dialogue(lines, (times[earlier[:, 1] + 1] + times[later[:, 0]]) / 2)
    evidence = CutEvidence(
        has_picture=np.ones(len(later)),
        dissolve=kinds == "dissolve",
        fade=kinds == "fade",
        wipe=kinds == "wipe",
        black_seconds=np.minimum(black_seconds, LONGEST_SECONDS),
        picture_change=picture_change,
        has_sound=heard[:, 0],
        sound_change=heard[:, 1],
        sound_dip=heard[:, 2],
        has_subtitles=np.full(len(later), len(lines) > 0),
        line_spans=said[0],
        silence_before=said[1],
        silence_after=said[2],
    )
    return np.pad(evidence.rows(), ((0, 1), (0, 0)))


def _frames_beside(
    transitions: Sequence[Transition], shots: Int[np.ndarray, "shot 2"]
) -> tuple[Frames, Frames]:
    """The last frame before each transition and the first after it, each within its own shot."""
    before = np.array([each.first_frame - 1 for each in transitions], int)
    after = np.array([each.last_frame + (each.kind != "cut") for each in transitions], int)
    return before.clip(*shots[:-1].T), after.clip(*shots[1:].T)


def _kind(transition: Transition, has_black: bool) -> str:
    """Shot lists and the CUHK detector say only "gradual"."""
    if transition.kind != "gradual":
        return transition.kind
    if transition.frames not in _GRADUAL_FRAMES:
        return "cut"
    return "fade" if has_black else "dissolve"


def _black_frames(detected: Shots) -> Bool[np.ndarray, " frame"]:
    is_black = detected.signatures[..., 0].max(axis=(1, 2)) <= _BRIGHTEST_BLACK
    is_black[: detected.first_frame] = False  # They were not read.
    return is_black


def _black_between(detected: Shots, before: Frames, after: Frames) -> tuple[Values, Frames, Frames]:
    """Seconds of black between the nearest lit frames at or beyond these, and those two frames."""
    is_black = _black_frames(detected)
    lit = np.concatenate([[-1], np.flatnonzero(~is_black), [len(is_black)]])
    lit_before = lit[np.searchsorted(lit, before, "right") - 1]
    lit_after = lit[np.searchsorted(lit, after)]
    elapsed = np.append(0, np.cumsum(np.where(is_black, np.diff(detected.frame_times), 0)))
    return np.maximum(elapsed[lit_after] - elapsed[lit_before + 1], 0), lit_before, lit_after


def _colour_change(detected: Shots, before: Frames, after: Frames) -> Values:
    steps = (detected.signatures[after].astype(np.float32) - detected.signatures[before]) / _COLOUR_SPANS
    share_without_bars = np.prod(1 - 2 * np.array(detected.bars))
    return np.tanh(_CHANGE_GAIN * np.linalg.norm(steps, axis=-1).mean(axis=(1, 2)) / share_without_bars)


def _lines_within(lines: Lines, start: float, end: float) -> Lines:
    """Nobody says one line for longer than `LONGEST_SECONDS`: it is a caption, or its end is mistyped."""
    comes, goes = lines.T
    return lines[(goes > start) & (comes < end) & (goes - comes <= LONGEST_SECONDS)]


def _dialogue(lines: Lines, cuts: Values) -> tuple[Values, Values, Values]:
    """Whether a line spans each cut, and the silence before and after it."""
    if not len(lines):
        return np.zeros(len(cuts)), np.zeros(len(cuts)), np.zeros(len(cuts))
    last_goes = _last_end(lines, cuts)
    next_comes = -_last_end(-lines[:, ::-1], -cuts)  # The same, with time reversed.
    spans = last_goes > cuts + _LINE_OVERHANG_SECONDS
    return spans, (cuts - last_goes).clip(0, LONGEST_SECONDS), (next_comes - cuts).clip(0, LONGEST_SECONDS)


def _last_end(lines: Lines, cuts: Values) -> Values:
    """When the last of the lines goes that came before each cut."""
    comes, goes = lines[np.argsort(lines[:, 0])].T
    latest = np.maximum.accumulate(np.append(-np.inf, goes))
    return latest[np.searchsorted(comes, cuts - _LINE_OVERHANG_SECONDS)]
