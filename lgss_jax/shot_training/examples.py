"""Training examples for the shot detector: generated edits, really compressed and really decoded."""

import functools
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lgss_jax.shot_training.broadcast import UNSEEN, Frames, Labels, broadcast
from lgss_jax.shot_training.footage import (
    FRAME_SIZE,
    ShotMaker,
    blazing_shot,
    long_take,
    panning_shot,
    still_or_card,
    still_shot,
    titled_shot,
)
from lgss_jax.shot_training.takes import Take
from lgss_jax.shot_training.talks import Interview, JumpingTake
from lgss_jax.shots.frame_labels import CUT, LABELS, NONE, candidates
from lgss_jax.shots.miniatures import Packed, miniature_chunks
from lgss_jax.shots.signals import SignalTable, frame_signals, signal
from lgss_jax.shots.transitions import Transition
from lgss_jax.synthetic.editing import Style, edit
from lgss_jax.synthetic.layers import Clip
from lgss_jax.synthetic.randomness import Random, happens
from lgss_jax.synthetic.slides import Deck
from lgss_jax.video.source import Video
from lgss_jax.video.writer import write_video

_KEYFRAME_INTERVALS = (12, 50, 250)  # A keyframe renews the noise everywhere at once, a little like a cut.
_VISIBLE_LEVELS = 6  # A pixel that changes by less has not changed.
_NEARBY_FRAMES = 3
_LEAST_JUMP = 1.5  # A cut changes this many times as many pixels as the quietest frames nearby do.
_FAINT_CHANGE, _PLAIN_CHANGE = 5, 25  # In levels, of the blocks that change most.
_LEAST_SUDDENNESS = 3.5  # Two dropped frames make a change three times the usual.

Shoot = Callable[[int], Clip]


class Example(NamedTuple):
    """One short film. Its signals are in half precision, so that all the examples fit in memory."""

    signals: SignalTable
    labels: Labels


class _Genre(NamedTuple):
    """A kind of film, of some 600 frames.

    Attributes:
      chance: Its share of the examples.
      camera: Makes what shoots one film, from a generator and the real takes.
      least_change: A transition that changes a smaller share of the pixels is not learned from.
    """

    chance: float
    camera: Callable[[Random, Sequence[Take]], Shoot]
    shots: int
    style: Style
    least_change: float = 0.15


def _interview(random: Random, takes: Sequence[Take]) -> Shoot:
    return (JumpingTake if takes and happens(random, 0.5) else Interview)(random, takes, FRAME_SIZE)


def _stills(random: Random, takes: Sequence[Take]) -> Shoot:
    card_chance = random.choice([0, 0.3, 1])
    return lambda frames: still_or_card(random, takes, card_chance).repeat(frames, axis=0)


def _each(shot: Callable[[Random, Sequence[Take], int], Clip]) -> Callable[[Random, Sequence[Take]], Shoot]:
    """The camera for shots that have nothing to do with one another."""
    return lambda random, takes: functools.partial(shot, random, takes)


_GENRES = {
    "drama": _Genre(0.29, ShotMaker, 12, Style()),
    "trailer": _Genre(
        0.11, ShotMaker, 20, Style(dissolves=0.5, wipes=0.08, haste=0.6, frames=(5, 40), longest=60)
    ),
    "montage": _Genre(
        0.04, ShotMaker, 40, Style(dissolves=0.05, wipes=0, blanks=0.03, haste=0.5, frames=(6, 30))
    ),
    "long takes": _Genre(
        0.17,
        _each(long_take),
        4,
        Style(dissolves=0.1, wipes=0, blanks=0.03, haste=0, frames=(80, 240)),
    ),
    "interview": _Genre(
        0.11, _interview, 12, Style(dissolves=0.05, wipes=0, blanks=0.02, haste=0, frames=(20, 90)), 0.02
    ),
    "slides": _Genre(
        0.04,
        lambda random, _: Deck(random, FRAME_SIZE),
        12,
        Style(dissolves=0.12, wipes=0.05, blanks=0, haste=0, frames=(20, 90), longest=40),
        0.005,
    ),
    "photographs": _Genre(
        0.04,
        _each(still_shot),
        12,
        Style(dissolves=0.2, wipes=0.1, blanks=0.1, haste=0.1, frames=(10, 90)),
    ),
    "pans": _Genre(
        0.11, _each(panning_shot), 7, Style(dissolves=0.2, wipes=0.05, blanks=0.03, haste=0, frames=(50, 140))
    ),
    "wipes": _Genre(
        0.04, ShotMaker, 10, Style(dissolves=0.1, wipes=0.8, blanks=0, haste=0.1, frames=(10, 50))
    ),
    "cards": _Genre(0.02, _stills, 20, Style(dissolves=0, wipes=0, blanks=0.05, haste=0.2, frames=(5, 40))),
    # A quick run of stills looks like animation on threes.
    **{
        f"stills on {hold}s": _Genre(
            0.01, _stills, 25, Style(dissolves=0, wipes=0, blanks=0, haste=0, frames=(hold, hold + 1))
        )
        for hold in (2, 3, 4)
    },
}


# What the first stage of training leaves weakest.
_HARD_GENRES = {
    "titles": _GENRES["long takes"]._replace(chance=0.17, camera=_each(titled_shot)),
    "blazes": _GENRES["long takes"]._replace(chance=0.25, camera=_each(blazing_shot)),
    "wipes": _GENRES["wipes"]._replace(chance=0.23),
    "back to back": _Genre(
        0.15, ShotMaker, 16, Style(dissolves=0.45, wipes=0.4, haste=0.6, frames=(10, 40), longest=50)
    ),
    "slides": _GENRES["slides"]._replace(chance=0.15),
    "interview": _GENRES["interview"]._replace(chance=0.05),
}


def make_examples(seed: int, takes: Sequence[Take], *, hard: bool = False) -> list[Example]:
    """Generates a film and measures it twice: forwards, and backwards under other treatments.

    The second costs far less than a new film would. The same arguments give the same examples.

    Args:
      takes: Real shots to use beside generated ones. There may be none.
      hard: Make a film of one of the genres that the second stage of training adds.
    """
    random = np.random.default_rng(seed)
    genres = list((_HARD_GENRES if hard else _GENRES).values())
    genre = genres[random.choice(len(genres), p=[genre.chance for genre in genres])]
    transitions: list[Transition] = []
    pieces = edit(random, genre.camera(random, takes), genre.shots, transitions, genre.style)
    frames = np.concatenate([piece.clip(0, 255).astype(np.uint8) for piece in pieces])
    backwards = [_backwards(transition, len(frames)) for transition in reversed(transitions)]
    examples = []
    for film, truth in [(frames.copy(), transitions), (frames[::-1].copy(), backwards)]:
        treated, labels = broadcast(random, film, _labels(film, truth, genre.least_change))
        examples.append(measured(_compressed(random, treated), labels))
    return examples


def measured(chunks: Sequence[Packed], labels: Labels) -> Example:
    signals = np.concatenate(list(frame_signals(chunks))).astype(np.float16)
    return Example(signals, _without_faint_cuts(signals, labels))


def _without_faint_cuts(signals: SignalTable, labels: Labels) -> Labels:
    """A cut that the treatments left no plainer than a dropped frame would teach that those are cuts."""
    change = np.exp(signal(signals, "small/change/rank_61").astype(np.float32))
    suddenness = np.exp(signal(signals, "small/suddenness_1/rank_61").astype(np.float32))
    is_faint = (change < _FAINT_CHANGE) | ((change < _PLAIN_CHANGE) & (suddenness < _LEAST_SUDDENNESS))
    return np.where((labels == CUT) & is_faint, np.int8(UNSEEN), labels)


def _backwards(transition: Transition, frames: int) -> Transition:
    if transition.kind == "cut":
        return Transition("cut", frames - transition.first_frame, frames - transition.first_frame)
    kind = {"fade out": "fade in", "fade in": "fade out"}.get(transition.kind, transition.kind)
    return Transition(kind, frames - 1 - transition.last_frame, frames - 1 - transition.first_frame)


def labelled_transitions(labels: Labels) -> list[Transition]:
    """The transitions that frame labels stand for, with each fade as its halves."""
    certain = np.eye(len(LABELS))[np.where(labels == UNSEEN, NONE, labels)]
    return [Transition(*candidate) for candidate in candidates(certain)]


def _labels(frames: Frames, transitions: Sequence[Transition], least_change: float) -> Labels:
    labels = np.full(len(frames), NONE, np.int8)
    for transition in transitions:
        span = slice(transition.first_frame, transition.last_frame + 1)
        if not _is_visible(frames, transition, least_change):
            labels[span] = UNSEEN
        elif transition.kind in LABELS:
            labels[span] = LABELS.index(transition.kind)
        else:
            labels[span] = LABELS.index(f"early {transition.kind}")
            labels[transition.next_shot : span.stop] = LABELS.index(f"late {transition.kind}")
    return labels


def _is_visible(frames: Frames, transition: Transition, least_change: float) -> bool:
    def changed(earlier: int, later: int) -> float:
        pair = frames.take([earlier, later], axis=0, mode="clip").astype(np.int16)
        return float((np.abs(pair[1] - pair[0]).max(axis=-1) > _VISIBLE_LEVELS).mean())

    first = transition.first_frame
    if transition.kind != "cut":
        return changed(first - 1, transition.last_frame + 1) > least_change
    nearby = min(
        changed(frame - 1, frame) for frame in range(first - _NEARBY_FRAMES, first + _NEARBY_FRAMES + 1)
    )
    return changed(first - 1, first) > max(least_change, min(_LEAST_JUMP * nearby, 0.5))


def _compressed(random: Random, frames: Frames) -> list[Packed]:
    # Mostly light compression: the frames are tiny, so its blocks cover far more than in a real video.
    quality = random.triangular(left=4, mode=10, right=32)
    if happens(random, 0.1):
        quality = random.uniform(26, 38)
    keyframe_interval = random.choice(_KEYFRAME_INTERVALS)
    preset = "superfast" if happens(random, 0.6) else "ultrafast"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "example.mp4")
        write_video(path, frames, preset=preset, crf=f"{quality:.0f}", g=str(keyframe_interval), threads="1")
        with Video(path, fast=True, threads=1) as video:
            return [chunk.packed for chunk in miniature_chunks(video)]
