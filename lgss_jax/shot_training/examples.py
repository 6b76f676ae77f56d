"""Training examples for the shot detector: generated edits, really compressed and really decoded."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lgss_jax.shot_training.broadcast import Frames, Labels, broadcast
from lgss_jax.shot_training.footage import ShotMaker, long_take
from lgss_jax.shot_training.takes import Take
from lgss_jax.shots.frame_labels import CUT, KINDS, NONE
from lgss_jax.shots.miniatures import miniature_chunks
from lgss_jax.shots.signals import SignalTable, frame_signals
from lgss_jax.shots.transitions import Transition, runs
from lgss_jax.synthetic.editing import edit
from lgss_jax.synthetic.randomness import Random
from lgss_jax.video.source import Video
from lgss_jax.video.writer import write_video

# Either makes a film of about a thousand frames.
_EDITED_SHOTS = 16
_LONG_TAKES = 6
_KEYFRAME_INTERVALS = (12, 50, 250)  # A keyframe renews the noise everywhere at once, a little like a cut.


class Example(NamedTuple):
    """One short film. Its signals are in half precision, so that all the examples fit in memory."""

    signals: SignalTable
    labels: Labels


def make_example(seed: int, takes: Sequence[Take], *, long_takes: bool = False) -> Example:
    """Generates a film and measures it.

    Args:
      seed: The same arguments give the same example.
      takes: Real shots to use beside generated ones. There may be none.
      long_takes: Make a few long shots joined by cuts, in place of an edit with every kind of transition.
    """
    random = np.random.default_rng(seed)
    frames, labels = _long_takes(random, takes) if long_takes else _edited_film(random, takes)
    frames, labels = broadcast(random, frames, labels)
    return Example(_signals_after_compression(random, frames).astype(np.float16), labels)


def labelled_transitions(labels: Labels) -> list[Transition]:
    """The transitions that frame labels stand for."""
    return [Transition(KINDS[labels[first]], first, last) for first, last in runs(labels != NONE)]


def _edited_film(random: Random, takes: Sequence[Take]) -> tuple[Frames, Labels]:
    transitions: list[Transition] = []
    pieces = edit(random, ShotMaker(random, takes), _EDITED_SHOTS, transitions)
    frames = np.concatenate([piece.astype(np.uint8) for piece in pieces])
    labels = np.full(len(frames), NONE, np.int8)
    for transition in transitions:
        labels[transition.first_frame : transition.last_frame + 1] = KINDS.index(transition.kind)
    return frames, labels


def _long_takes(random: Random, takes: Sequence[Take]) -> tuple[Frames, Labels]:
    shots = [long_take(random, takes).astype(np.uint8) for _ in range(_LONG_TAKES)]
    frames = np.concatenate(shots)
    labels = np.full(len(frames), NONE, np.int8)
    labels[np.cumsum([len(shot) for shot in shots[:-1]])] = CUT
    return frames, labels


def _signals_after_compression(random: Random, frames: Frames) -> SignalTable:
    # Mostly light compression: the frames are tiny, so its blocks cover far more than in a real video.
    quality = random.triangular(left=6, mode=12, right=34)
    keyframe_interval = random.choice(_KEYFRAME_INTERVALS)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "example.mp4")
        write_video(
            path, frames, preset="superfast", crf=f"{quality:.0f}", g=str(keyframe_interval), threads="1"
        )
        with Video(path, fast=True) as video:
            return np.concatenate(list(frame_signals(miniature_chunks(video.frames()))))
