"""Videos with known transitions, made from real shots: by our generator, by ffmpeg, and by re-encoding."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from benchmarks.measure import run_command
from lgss_jax.shot_training.takes import Take, read_takes, replay
from lgss_jax.shots.frame_labels import with_whole_fades
from lgss_jax.shots.transitions import Transition
from lgss_jax.synthetic.distractions import distract
from lgss_jax.synthetic.editing import Style, edit
from lgss_jax.synthetic.layers import Clip
from lgss_jax.video.writer import write_video

FPS = 24
SIZE = (256, 108)
QUALITIES = (22, 26, 30, 34)  # x264's CRF, from good to poor, for one edit each.
EDIT_SHOTS = 50

# All that ffmpeg 5.1 has.
XFADES = """fade wipeleft wiperight wipeup wipedown slideleft slideright slideup slidedown circlecrop rectcrop
distance fadeblack fadewhite radial smoothleft smoothright smoothup smoothdown circleopen circleclose vertopen
vertclose horzopen horzclose dissolve pixelize diagtl diagtr diagbl diagbr hlslice hrslice vuslice vdslice
hblur fadegrays wipetl wipetr wipebl wipebr squeezeh squeezev zoomin fadefast fadeslow"""
XFADE_FRAMES = (8, 12, 24, 36)
BACK_TO_BACK = ("fade", "fade", "fadewhite", "fade", "wipeleft", "fade") * 4
PLAIN_FRAMES = 24

RE_ENCODES = {
    "h264-rough.mp4": "-c:v libx264 -preset veryfast -crf 36",
    "h264-small.mp4": "-vf scale=256:108 -c:v libx264 -preset veryfast",
    "h264-720p.mp4": "-vf scale=1280:534 -c:v libx264 -preset ultrafast",
    "h264-10-bit.mkv": "-pix_fmt yuv422p10le -c:v libx264 -preset ultrafast",
    "hevc.mp4": "-c:v libx265 -preset ultrafast",
    "vp9.webm": "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -b:v 400k",
    "mpeg2.ts": "-c:v mpeg2video -q:v 8",
    "mpeg4-grey.avi": "-vf hue=s=0 -c:v mpeg4 -q:v 6",
    "mjpeg.mov": "-c:v mjpeg -q:v 12",
    "h264-60fps.mp4": "-vf fps=60 -c:v libx264 -preset ultrafast",
}

Truths = dict[Path, list[Transition]]
"""Videos, each with its true transitions."""


def edits(video: Path, shots: Int[np.ndarray, "shot 2"], folder: Path) -> dict[str, Truths]:
    """New edits of a video's shots, by what made them."""
    takes = read_takes(video, shots, SIZE)
    ours = [folder / f"edit{seed}.mp4" for seed in range(len(QUALITIES))]
    every, hasty = folder / "xfade.mp4", folder / "back-to-back.mp4"
    return {
        "re-edited": {path: re_edit(takes, seed, path) for seed, path in enumerate(ours)},
        "xfade": {every: xfade(takes, XFADES.split(), [PLAIN_FRAMES], every)},
        "xfade, back to back": {hasty: xfade(takes, BACK_TO_BACK, [PLAIN_FRAMES, 0], hasty)},
    }


def re_edit(takes: list[Take], seed: int, path: Path) -> list[Transition]:
    """Joins real shots with new transitions; adds flashes, light changes and captions to some."""
    random = np.random.default_rng(seed)
    order = itertools.cycle(random.permutation(len(takes)))

    def shoot(frames: int) -> Clip:
        return distract(random, replay(random, takes[next(order)], frames).astype(np.float32))

    parts: list[Transition] = []
    pieces = edit(random, shoot, EDIT_SHOTS, parts, Style(longest=3 * FPS))
    frames = np.concatenate([piece.clip(0, 255).astype(np.uint8) for piece in pieces])
    write_video(path, frames, crf=str(QUALITIES[seed]))
    return with_whole_fades(parts, len(frames))


def xfade(
    takes: list[Take], effects: Sequence[str], plain_frames: Sequence[int], path: Path
) -> list[Transition]:
    """Has ffmpeg join shots with these effects. The shots take `plain_frames` of their own in turn."""
    random = np.random.default_rng(0)
    lengths = [0, *random.choice(XFADE_FRAMES, len(effects)).tolist(), 0]
    order, bodies = itertools.cycle(random.permutation(len(takes))), itertools.cycle(plain_frames)
    inputs, graph, truth, end = [], ["[0]null[joined0]"], [], 0
    for number, (head, tail) in enumerate(itertools.pairwise(lengths)):
        frames = head + next(bodies) + tail
        shot = path.with_name(f"{path.stem}-{number}.mp4")
        write_video(shot, replay(random, takes[next(order)], frames), FPS, crf="10", preset="ultrafast")
        inputs += ["-i", shot]
        if number:
            options = f"{effects[number - 1]}:duration={head / FPS}:offset={(end - head) / FPS}"
            graph.append(f"[joined{number - 1}][{number}]xfade={options}[joined{number}]")
            truth.append(Transition(effects[number - 1], end - head + 1, end - 1))
        end += frames - head
    output = ["-map", f"[joined{len(effects)}]", "-pix_fmt", "yuv420p", "-preset", "veryfast", path]
    run_command(["ffmpeg", "-y", *inputs, "-filter_complex", ";".join(graph), *output])
    return truth


def re_encodes(video: Path, folder: Path) -> list[Path]:
    for name, options in RE_ENCODES.items():
        run_command(["ffmpeg", "-y", "-i", video, *options.split(), folder / name])
    return [folder / name for name in RE_ENCODES]
