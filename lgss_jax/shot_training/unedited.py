"""Examples from a real film as it is, whose codec, fine detail and dropped frames no small copy has."""

from pathlib import Path

import numpy as np
from jaxtyping import Int

from lgss_jax.shot_training.broadcast import UNSEEN, Labels, retimed
from lgss_jax.shot_training.examples import Example, measured
from lgss_jax.shots.frame_labels import CUT, NONE
from lgss_jax.shots.miniatures import miniature_chunks
from lgss_jax.video.crop import UNCROPPED, Crop
from lgss_jax.video.source import Video

CROPS = (UNCROPPED, Crop(0.15, 0.1, 0.7, 0.7), Crop(0.0, 0.3, 0.6, 0.7))
"""Each makes the film a new one."""
_STRETCH_FRAMES = 600  # About as long as a generated film.


def unedited_films(path: Path, shots: Int[np.ndarray, "shot 2"], crop: Crop) -> list[list[Example]]:
    """Each stretch of a video forwards and backwards, perhaps at another pace."""
    random = np.random.default_rng(CROPS.index(crop))
    with Video(path, fast=True) as video:
        packed = np.concatenate([chunk.packed for chunk in miniature_chunks(video, crop)])
    frames = len(packed)
    forwards, backwards = _labels(shots, frames), _labels(frames - 1 - shots[:, ::-1], frames)
    films = []
    for start in range(0, frames - _STRETCH_FRAMES + 1, _STRETCH_FRAMES):
        stretch = np.arange(start, start + _STRETCH_FRAMES)
        both_ways = [
            (packed[stretch], forwards[stretch]),
            (packed[stretch[::-1]], backwards[frames - 1 - stretch[::-1]]),
        ]
        paced = [retimed(random, miniatures, labels) for miniatures, labels in both_ways]
        films.append([measured([miniatures], labels) for miniatures, labels in paced])
    return films


def _labels(shots: Int[np.ndarray, "shot 2"], frames: int) -> Labels:
    """Where two shots touch there is a cut. What lies in a gap between two is not known."""
    labels = np.full(frames, UNSEEN, np.int8)
    for first, last in shots:
        labels[first : last + 1] = NONE
    labels[np.intersect1d(shots[:, 0], shots[:, 1] + 1)] = CUT
    return labels
