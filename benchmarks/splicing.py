"""Programmes spliced from labelled videos, in which the picture, the sound or a fade alone marks a boundary.

A programme is a row of stretches, each cut from one scene of a source. Where a stretch begins, only the
picture changes. Within it, a new background sound or a fade through black begins another scene, or nothing
does. All sound is generated: coloured noise with a hum, and bursts like syllables that ignore the cuts.
"""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import ImageOps

from lgss_jax.film import Film, scene_spans
from lgss_jax.metrics import required_labels
from lgss_jax.video.pictures import read_pictures
from lgss_jax.video.source import Video
from lgss_jax.video.writer import write_video

MARKS = ("picture", "sound", "fade")
_FPS, _RATE = 24, 16_000
_SHOT_FRAMES = (36, 96)
_SCENE_SHOTS = (4, 9)
_LEAST_SOURCE_SHOTS = 4
_TRIMMED_FRAMES = 3  # At both ends of a source's shot, where its list may be a little off.
_FADE_FRAMES = 12  # Out, and as many in.

Random = np.random.Generator
Samples = Float[np.ndarray, " sample"]


class SourceScene(NamedTuple):
    video: Path
    stamps: Float[np.ndarray, " frame"]
    shots: Int[np.ndarray, "shot 2"]


class _Scene(NamedTuple):
    """`mark` is what begins it, and each shot is a range of the source's frames."""

    mark: str
    source: SourceScene
    shots: list[range]


def source_scenes(video: Path, truth: Film) -> list[SourceScene]:
    """The video's scenes that have enough shots to cut a stretch from."""
    with Video(video) as opened:
        frames = sum(1 for _ in opened.frames())
        stamps = opened.stamps
    scenes = []
    for first, last in scene_spans(required_labels(truth) == 1):
        shots = truth.shots[first : last + 1] + np.array([_TRIMMED_FRAMES, -_TRIMMED_FRAMES])
        shots = shots[(np.diff(shots)[:, 0] >= 2 * _FADE_FRAMES) & (shots[:, 1] < frames)]
        if len(shots) >= _LEAST_SOURCE_SHOTS:
            scenes.append(SourceScene(video, stamps, shots))
    return scenes


def write_programme(
    path: Path, sources: Sequence[SourceScene], seed: int, size: tuple[int, int] = (256, 144)
) -> dict[int, str]:
    """Writes a stretch of each source in turn. Returns each later scene's first frame and its mark."""
    random = np.random.default_rng(seed)
    inner_marks = itertools.cycle(random.permutation(["sound", "fade", ""]).tolist())
    scenes = [scene for source in sources for scene in _stretch(random, source, next(inner_marks))]
    edges = np.cumsum([0, *(sum(map(len, scene.shots)) for scene in scenes)])
    changes = [edge for edge, scene in zip(edges, scenes, strict=False) if scene.mark == "sound"]
    samples = np.diff(np.array([0, *changes, edges[-1]]) * _RATE // _FPS)
    background = np.concatenate([_background(random, count) for count in samples])
    sound = background + _syllables(random, len(background))
    write_video(path, _frames(scenes, size), _FPS, sound=sound, sample_rate=_RATE)
    return {int(edge): scene.mark for edge, scene in zip(edges[1:], scenes[1:], strict=False)}


def _stretch(random: Random, source: SourceScene, inner_mark: str) -> Iterator[_Scene]:
    """The source's shots in their order, and round again if they run out, as set-ups recur."""
    shots = itertools.cycle(np.roll(source.shots, random.integers(len(source.shots)), axis=0).tolist())
    counts = random.integers(*_SCENE_SHOTS, size=2)
    scenes = zip(("picture", inner_mark), counts, strict=True) if inner_mark else [("picture", counts.sum())]
    for mark, count in scenes:
        parts = []
        for first, last in itertools.islice(shots, count):
            length = min(random.integers(*_SHOT_FRAMES), last - first)
            start = random.integers(first, last - length + 1)
            parts.append(range(start, start + length))
        yield _Scene(mark, source, parts)


def _frames(scenes: Sequence[_Scene], size: tuple[int, int]) -> Iterator[UInt8[np.ndarray, "height width 3"]]:
    for scene, following in itertools.zip_longest(scenes, scenes[1:]):
        wanted = sorted({frame for shot in scene.shots for frame in shot})
        pictures = read_pictures(scene.source.video, wanted, scene.source.stamps, short_side=size[1])
        pixels = {number: np.asarray(ImageOps.fit(picture, size)) for number, picture in pictures}
        numbers = [frame for shot in scene.shots for frame in shot]
        light = np.ones(len(numbers))
        if scene.mark == "fade":
            light[:_FADE_FRAMES] = np.arange(_FADE_FRAMES) / _FADE_FRAMES
        if following and following.mark == "fade":
            light[-_FADE_FRAMES:] = np.arange(_FADE_FRAMES)[::-1] / _FADE_FRAMES
        for number, share in zip(numbers, light, strict=True):
            yield (pixels[number] * share).astype(np.uint8)


def _background(random: Random, count: int) -> Samples:
    """Noise of a random colour with a hum, from 50 to 30 dB below full scale."""
    hertz = np.fft.rfftfreq(count, 1 / _RATE).clip(50)
    decibels = np.interp(np.log(hertz), np.linspace(np.log(50), np.log(_RATE / 2), 6), random.normal(0, 6, 6))
    gains = 10 ** (decibels / 20) / hertz ** random.uniform(0, 0.7)
    noise = np.fft.irfft(np.fft.rfft(random.normal(size=count)) * gains, count)
    hum = random.uniform(0, 1) * np.sin(2 * np.pi * random.uniform(60, 400) * np.arange(count) / _RATE)
    return (noise / noise.std() + hum) * 10 ** (random.uniform(-50, -30) / 20)


def _syllables(random: Random, count: int) -> Samples:
    """Buzzes of a quarter of a second, in phrases that fill about half the time."""
    sound, time = np.zeros(count), np.arange(_RATE // 4) / _RATE
    is_speaking = False
    for start in range(0, count - len(time), len(time)):
        is_speaking ^= random.random() < 0.15
        if is_speaking:
            sawtooth = time * random.uniform(100, 250) % 1 - 0.5
            sound[start : start + len(time)] = random.uniform(0.1, 0.4) * sawtooth * np.hanning(len(time))
    return sound
