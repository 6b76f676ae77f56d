"""What modalities take of each shot, its frames or its sound, read in one pass over the video."""

import contextlib
import itertools
from collections.abc import Generator, Iterator, Sequence, Set
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from PIL import Image

from lgss_jax.features import audio
from lgss_jax.features.modalities import SOUND, Frames
from lgss_jax.shots.transitions import Shots
from lgss_jax.video.pictures import read_pictures
from lgss_jax.video.sound import Sound

_LONGEST_SOUND = 120.0  # Seconds that are heard from the middle of a shot.

Inputs = dict[int, Sequence[Frames] | Sequence[audio.Samples]]
"""By `Modality.frames`, what each shot of a batch gives to `Modality.describe`."""


class Request(NamedTuple):
    """A batch of shots, and the values of `Modality.frames` that are wanted of them."""

    shots: Int[np.ndarray, "shot 2"]
    frame_counts: Set[int]

    def frame_numbers(self) -> dict[int, list[list[int]]]:
        """For each count of pictures, each shot's frames."""
        return {count: spaced_frames(self.shots, count).tolist() for count in self.frame_counts - {SOUND}}

    def all_frames(self) -> set[int]:
        return {frame for shots in self.frame_numbers().values() for shot in shots for frame in shot}


def spaced_frames(shots: Int[np.ndarray, "shot 2"], count: int) -> Int[np.ndarray, "shot count"]:
    """The middles of `count` equal parts of each shot."""
    return shots[:, :1] + np.diff(shots) * (2 * np.arange(count) + 1) // (2 * count)


def read_inputs(path: Path, detected: Shots, requests: Sequence[Request]) -> Generator[Inputs, None, None]:
    """Answers each request in turn. Their shots start in order."""
    wanted = sorted({frame for request in requests for frame in request.all_frames()})
    with contextlib.ExitStack() as stack:
        pictures = read_pictures(path, wanted, detected.stamps, detected.bars, crop=detected.crop)
        stack.callback(pictures.close)
        held: dict[int, Image.Image] = {}
        sound = None
        for request in requests:
            held = _pictures_for(request, held, pictures)
            inputs: Inputs = {}
            for count, shots in request.frame_numbers().items():
                inputs[count] = [[held[frame] for frame in shot] for shot in shots]
            if SOUND in request.frame_counts:
                sound = sound or stack.enter_context(Sound(path, detected.origin, audio.RATE))
                times = detected.frame_times[request.shots + np.array([0, 1])]
                inputs[SOUND] = [_middle_sound(sound, start, end) for start, end in times]
            yield inputs


def _pictures_for(
    request: Request, earlier: dict[int, Image.Image], upcoming: Iterator[tuple[int, Image.Image]]
) -> dict[int, Image.Image]:
    # Shots may overlap, so only what lies before this batch can go.
    held = {frame: picture for frame, picture in earlier.items() if frame >= request.shots[0, 0]}
    needed = request.all_frames()
    while missing := needed - held.keys():
        held.update(itertools.islice(upcoming, len(missing)))
    return held


def _middle_sound(sound: Sound, start: float, end: float) -> audio.Samples:
    margin = max(end - start - _LONGEST_SOUND, 0) / 2
    return sound.read(start + margin, end - margin)[0]
