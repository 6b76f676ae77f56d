"""Tiny videos for the tests of decoding and exports, and the command line run in this process."""

import json
import subprocess

import numpy as np
from conftest import ffmpeg
from typer.testing import CliRunner

from lgss_jax.cli import app
from lgss_jax.video.source import Video
from lgss_jax.video.writer import write_video

SHOT_FRAMES = 50


def write_cards(path, count=6, frames=SHOT_FRAMES, fps=25):
    """Unlike shots of coloured blocks, each drifting a pixel a frame, so that no two frames are the same."""
    random = np.random.default_rng(0)
    pictures = []
    for _ in range(count):
        blocks = random.integers(0, 110, (4, 16, 3)) + random.integers(20, 140, 3)
        card = blocks.astype(np.uint8).repeat(16, axis=0).repeat(16, axis=1)
        pictures += [np.roll(card, -frame, axis=1)[:, :96] for frame in range(frames)]
    write_video(path, pictures, fps, g="30", sc_threshold="0")
    return path


def converted(source, path, options, before=""):
    ffmpeg(*before.split(), "-i", source, *options.split(), path)
    return path


def probe(path):
    words = ["ffprobe", "-v", "error", "-of", "json", "-show_streams", "-show_chapters", "-show_format"]
    return json.loads(subprocess.run([*words, path], capture_output=True, check=True).stdout)


def luma(path):
    """[frame, height, width]"""
    with Video(path) as video:
        return np.stack(
            [frame.to_ndarray(format="yuv420p")[: frame.height] for frame in video.frames()]
        ).astype(int)


def run(*words, succeeds=True):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert (result.exit_code == 0) == succeeds, result.output
    return result.stdout
