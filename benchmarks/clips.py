"""Exact clips beside PySceneDetect's `split-video`, with the same cuts and the same encoder settings.

python -m benchmarks.clips VIDEO [--end SECONDS]

PySceneDetect runs the ffmpeg program once a clip, so its FFmpeg is the system's and ours is PyAV's.
"""

import argparse
import functools
import statistics
import tempfile
from pathlib import Path

from scenedetect import FrameTimecode, split_video_ffmpeg

import lgss_jax
from benchmarks.measure import print_markdown, timed
from lgss_jax.exports.formats import ExportOptions
from lgss_jax.video.codecs import AAC_BITS_A_CHANNEL, Encoding

# PySceneDetect's defaults.
CRF, PRESET = 22, "veryfast"


def ours(shots: lgss_jax.Shots, folder: Path) -> None:
    lgss_jax.export(shots, folder, ["clips"], options=ExportOptions(Encoding("h264", CRF, PRESET)))


def theirs(shots: lgss_jax.Shots, folder: Path) -> None:
    fps, channels = shots.media.fps, max(shots.media.channels, default=1)
    scenes = [
        (FrameTimecode(first, fps), FrameTimecode(last + 1, fps)) for first, last in shots.spans.tolist()
    ]
    picture = f"-map 0:v:0 -c:v libx264 -preset {PRESET} -crf {CRF}"
    sound = f"-map 0:a? -c:a aac -b:a {AAC_BITS_A_CHANNEL * channels}"
    if split_video_ffmpeg(shots.video, scenes, output_dir=folder, arg_override=f"{picture} {sound}"):
        raise RuntimeError("PySceneDetect could not split the video")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--end", type=float, help="use only this many seconds")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    shots = lgss_jax.detect_shots(arguments.video, end=arguments.end)
    tools = {"lgss-jax": ours, "PySceneDetect": theirs}
    seconds: dict[str, list[float]] = {name: [] for name in tools}
    sizes = {}
    for _ in range(arguments.repeats):  # In turns, so that a change of load meets both.
        for name, split in tools.items():
            with tempfile.TemporaryDirectory() as folder:
                seconds[name].append(timed(functools.partial(split, shots, Path(folder)))[0])
                sizes[name] = [clip.stat().st_size for clip in Path(folder).rglob("*.mp4")]
    medians = {name: statistics.median(own) for name, own in seconds.items()}
    rows = [
        {
            "tool": name,
            "clips": len(sizes[name]),
            "MB": sum(sizes[name]) / 1e6,
            "seconds": medians[name],
            "ratio to PySceneDetect": medians[name] / medians["PySceneDetect"],
        }
        for name in tools
    ]
    print_markdown(rows)


if __name__ == "__main__":
    main()
