"""Shot detection beside PySceneDetect: accuracy on footage that played no part in training, and speed.

python -m benchmarks.shots DATA [--scenedetect PATH]

DATA holds video/ovsd_05_first_100s.mp4, video/ovsd_01.mp4 and ovsd/ovsd_05.npz.
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import lgss_jax
from benchmarks.measure import lgss, print_markdown, run_command
from lgss_jax.shot_training.takes import Take, read_takes, replay
from lgss_jax.shots.transitions import Transition, score_transitions, transitions_between
from lgss_jax.synthetic.distractions import distract
from lgss_jax.synthetic.editing import edit
from lgss_jax.synthetic.layers import Clip
from lgss_jax.video.writer import write_video

HELD_OUT_VIDEO = "video/ovsd_05_first_100s.mp4"
HELD_OUT_SHOTS = "ovsd/ovsd_05.npz"  # Of the whole film, of which the video is the start.
HELD_OUT_FRAMES = 2400
LONG_VIDEO = "video/ovsd_01.mp4"

OUR_DETECTORS = ("learned", "cuhk")
THEIR_DETECTORS = ("detect-adaptive", "detect-content")

EDIT_QUALITIES = (22, 26, 30, 34)  # x264's CRF, from good to poor, for one edit each.
EDIT_SHOTS = 50
EDIT_SIZE = (256, 108)
LONGEST_DISSOLVE = 72  # Three seconds.
SPEED_ROUNDS = 3

DECODE_ONLY = """import av, sys
with av.open(sys.argv[1]) as file:
    file.streams.video[0].cctx.thread_type = "AUTO"
    for _ in file.decode(video=0): pass"""

Truths = dict[Path, list[Transition]]
"""Videos, each with its true transitions."""


def re_edit(takes: list[Take], seed: int, quality: int, path: Path) -> list[Transition]:
    """Joins real shots with new transitions; adds flashes, light changes and captions to some."""
    random = np.random.default_rng(seed)
    order = itertools.cycle(random.permutation(len(takes)))

    def shoot(frames: int) -> Clip:
        return distract(random, replay(random, takes[next(order)], frames).astype(np.float32))

    transitions: list[Transition] = []
    pieces = edit(random, shoot, EDIT_SHOTS, transitions, longest=LONGEST_DISSOLVE)
    frames = itertools.chain.from_iterable(piece.astype(np.uint8) for piece in pieces)
    write_video(path, frames, crf=str(quality))
    return transitions


def held_out_footage(data: Path, scratch: Path) -> dict[str, Truths]:
    """The held-out video as it is, and new edits of its shots, which are written to `scratch`."""
    shots = lgss_jax.read_shot_list(data / HELD_OUT_SHOTS)
    shots = shots[shots[:, 0] < HELD_OUT_FRAMES]
    takes = read_takes(data / HELD_OUT_VIDEO, shots, EDIT_SIZE)
    edits = {}
    for seed, quality in enumerate(EDIT_QUALITIES):
        path = scratch / f"edit{seed}.mp4"
        edits[path] = re_edit(takes, seed, quality, path)
    return {"as released": {data / HELD_OUT_VIDEO: transitions_between(shots)}, "re-edited": edits}


def detect(video: Path, detector: str, scenedetect: str, scratch: Path) -> list[Transition]:
    if detector in OUR_DETECTORS:
        return lgss_jax.detect_shots(video, detector).transitions
    command = [scenedetect, "--quiet", "--input", str(video), "--output", str(scratch), detector]
    subprocess.run([*command, "list-scenes", "--skip-cuts", "--filename", "found.csv"], check=True)
    return transitions_between(lgss_jax.read_shot_list(scratch / "found.csv"))


def accuracy(data: Path, scenedetect: str, scratch: Path) -> None:
    rows = []
    for footage, truths in held_out_footage(data, scratch).items():
        for detector in (*OUR_DETECTORS, *THEIR_DETECTORS):
            videos = [(truth, detect(path, detector, scenedetect, scratch)) for path, truth in truths.items()]
            scores = score_transitions(*videos)
            row = {
                "footage": footage,
                "transitions": sum(len(truth) for truth in truths.values()),
                "detector": detector,
                "missed": scores["total"]["missed"],
                "false": scores["total"]["false"],
            }
            for name, rates in scores.items():
                row[f"{name} F1"] = rates["f1"] or "-"
            rows.append(row)
    print_markdown(rows)


def enlarged(video: Path, path: Path) -> Path:
    """A 1080p copy, with noise so that it costs as much to decode as real footage. It needs ffmpeg."""
    options = ["-vf", "scale=1920:1080,noise=alls=4:allf=t", "-preset", "veryfast", "-crf", "22"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", video, *options, path], check=True)
    return path


def speed_figures(video: Path, scenedetect: str) -> dict[str, float]:
    """Each tool's median seconds, how many times as fast `lgss shots` is, and its peak memory."""
    commands = {
        "lgss shots": lgss("shots", video),
        "decoding": [sys.executable, "-c", DECODE_ONLY, str(video)],
        "PySceneDetect": [scenedetect, "--quiet", "--input", str(video), "detect-adaptive"],
    }
    runs: dict[str, list[dict[str, float]]] = {tool: [] for tool in commands}
    for _ in range(SPEED_ROUNDS):  # The tools take turns, so that a busy spell slows them alike.
        for tool, command in commands.items():
            runs[tool].append(run_command(command))
    figures = {}
    for tool in commands:
        figures[tool] = statistics.median(run["seconds"] for run in runs[tool])
    for tool in ("decoding", "PySceneDetect"):
        figures[f"speed / {tool}"] = figures[tool] / figures["lgss shots"]
    figures["peak MB"] = 1000 * runs["lgss shots"][0]["peak_gb"]
    return figures


def speed(data: Path, scenedetect: str, scratch: Path) -> None:
    videos = {
        "360p, 10 min": data / LONG_VIDEO,
        "1080p, 100 s": enlarged(data / HELD_OUT_VIDEO, scratch / "1080p.mp4"),
    }
    print_markdown([{"seconds": name, **speed_figures(video, scenedetect)} for name, video in videos.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scenedetect", default="scenedetect")
    parser.add_argument("--only", choices=["accuracy", "speed"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "speed":
            accuracy(options.data, options.scenedetect, Path(scratch))
        if options.only != "accuracy":
            speed(options.data, options.scenedetect, Path(scratch))


if __name__ == "__main__":
    main()
