"""What modalities take of each shot, its frames or its sound, read in one pass over the video."""

import contextlib
import itertools
import os
from collections.abc import Generator, Iterator, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from lgss_jax.features import audio
from lgss_jax.features.modalities import SOUND, Frames
from lgss_jax.shots.transitions import Shots
from lgss_jax.video.pictures import read_pictures
from lgss_jax.video.sound import Sound

_LONGEST_SOUND = 120.0  # Seconds that are heard from the middle of a shot.
_FEW_CORES, _SMALL_HEIGHT = 4, 576

Span = tuple[int, int]
"""A shot's first and last frame."""


class Need(NamedTuple):
    """So many pictures of a shot, or its `SOUND`."""

    shot: Span
    frames: int

    def frame_numbers(self) -> list[int]:
        """The middles of equal parts of the shot."""
        first, last = self.shot
        return [first + (last - first) * (2 * part + 1) // (2 * self.frames) for part in range(self.frames)]


Request = Set[Need]
"""What is wanted of a batch of shots."""
Inputs = dict[Need, Frames | audio.Samples]


def _all_frames(request: Request) -> set[int]:
    return {frame for need in request for frame in need.frame_numbers()}


def read_inputs(path: Path, detected: Shots, requests: Sequence[Request]) -> Generator[Inputs, None, None]:
    """Answers each request in turn. Their shots start in order."""
    wanted = sorted({frame for request in requests for frame in _all_frames(request)})
    with contextlib.ExitStack() as stack:
        pictures = read_pictures(
            path,
            wanted,
            detected.stamps,
            detected.bars,
            crop=detected.crop,
            threads=_decoder_threads(detected),
        )
        stack.callback(pictures.close)
        held: dict[int, Image.Image] = {}
        sound = None
        for request in requests:
            held = _pictures_for(request, held, pictures)
            inputs: Inputs = {}
            for need in sorted(request):
                if need.frames == SOUND:
                    sound = sound or stack.enter_context(Sound(path, detected.origin, audio.RATE))
                    first, last = need.shot
                    inputs[need] = _middle_sound(sound, *detected.frame_times[[first, last + 1]])
                else:
                    inputs[need] = [held[frame] for frame in need.frame_numbers()]
            yield inputs


def _decoder_threads(detected: Shots) -> int | None:
    """Several cost a third more CPU. With few cores and a small picture, one keeps up with the encoders."""
    return 1 if (os.cpu_count() or 1) <= _FEW_CORES and detected.media.height <= _SMALL_HEIGHT else None


def _pictures_for(
    request: Request, earlier: dict[int, Image.Image], upcoming: Iterator[tuple[int, Image.Image]]
) -> dict[int, Image.Image]:
    # Shots may overlap, so only what lies before this batch can go.
    start, _ = min(request).shot
    held = {frame: picture for frame, picture in earlier.items() if frame >= start}
    needed = _all_frames(request)
    while missing := needed - held.keys():
        held.update(itertools.islice(upcoming, len(missing)))
    return held


def _middle_sound(sound: Sound, start: float, end: float) -> audio.Samples:
    margin = max(end - start - _LONGEST_SOUND, 0) / 2
    return sound.read(start + margin, end - margin)[0]
