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
from benchmarks.shot_edits import Truths, edits, re_encodes
from lgss_jax.shots.transitions import Transition, are_true, score_transitions, transitions_between

HELD_OUT_VIDEO = "video/ovsd_05_first_100s.mp4"
HELD_OUT_SHOTS = "ovsd/ovsd_05.npz"  # Of the whole film, of which the video is the start.
HELD_OUT_FRAMES = 2400
LONG_VIDEO = "video/ovsd_01.mp4"

OUR_DETECTORS = ("learned", "cuhk")
THEIR_DETECTORS = ("detect-adaptive",)

CONFIDENCE_EDGES = (0, 0.2, 0.5, 0.8, 0.95, 1)
LOW_BAR = 3.0  # The sensitivity that shows the candidates down to a confidence of 0.05.
SAME_SECONDS = 0.03  # Less than a frame.
SPEED_ROUNDS = 3

DECODE_ONLY = """import av, sys
with av.open(sys.argv[1]) as file:
    file.streams.video[0].cctx.thread_type = "AUTO"
    for _ in file.decode(video=0): pass"""


def held_out_footage(data: Path, scratch: Path) -> dict[str, Truths]:
    """The held-out video as it is, and new edits of its shots, which are written to `scratch`."""
    shots = lgss_jax.read_shot_list(data / HELD_OUT_SHOTS)
    shots = shots[shots[:, 0] < HELD_OUT_FRAMES]
    as_released = {data / HELD_OUT_VIDEO: transitions_between(shots)}
    # The first shot is black, with titles that come and go.
    return {"as released": as_released, **edits(data / HELD_OUT_VIDEO, shots[1:], scratch)}


def detect(video: Path, detector: str, scenedetect: str, scratch: Path) -> list[Transition]:
    if detector in OUR_DETECTORS:
        return lgss_jax.detect_shots(video, detector).transitions
    command = [scenedetect, "--quiet", "--input", str(video), "--output", str(scratch), detector]
    subprocess.run([*command, "list-scenes", "--skip-cuts", "--filename", "found.csv"], check=True)
    return transitions_between(lgss_jax.read_shot_list(scratch / "found.csv"))


def accuracy(data: Path, scenedetect: str, scratch: Path) -> None:
    rows = []
    all_footage = held_out_footage(data, scratch)
    for footage, truths in all_footage.items():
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
    calibration({path: truth for truths in all_footage.values() for path, truth in truths.items()})


def calibration(truths: Truths) -> None:
    """How often the transitions of each confidence are true."""
    confidences, verdicts = [], []
    for path, truth in truths.items():
        found = lgss_jax.detect_shots(path, sensitivity=LOW_BAR).transitions
        confidences += [transition.confidence for transition in found]
        verdicts += are_true(truth, found)
    stated, is_true, rows = np.array(confidences), np.array(verdicts), []
    for low, high in itertools.pairwise(CONFIDENCE_EDGES):
        inside = (low < stated) & (stated <= high)
        means = {"mean confidence": stated[inside].mean(), "share true": is_true[inside].mean()}
        rows.append({"confidence": f"{low} to {high}", "transitions": inside.sum(), **means})
    print_markdown(rows)


def steadiness(data: Path, scratch: Path) -> None:
    """How the cuts of each re-encode differ from the original's."""

    def starts(video: Path) -> list[float]:
        return [shot["start"] for shot in lgss_jax.detect_shots(video).as_record()["shots"]]

    def lacking(times: list[float], others: list[float]) -> list[float]:
        return [time for time in times if np.abs(np.subtract(others, time)).min() > SAME_SECONDS]

    original, rows = starts(data / HELD_OUT_VIDEO), []
    for copy in re_encodes(data / HELD_OUT_VIDEO, scratch):
        own = starts(copy)
        rows.append({"copy": copy.name, "lost": lacking(original, own), "gained": lacking(own, original)})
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
    parser.add_argument("--only", choices=["accuracy", "steadiness", "speed"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.only in (None, "accuracy"):
            accuracy(options.data, options.scenedetect, Path(scratch))
        if options.only in (None, "steadiness"):
            steadiness(options.data, Path(scratch))
        if options.only in (None, "speed"):
            speed(options.data, options.scenedetect, Path(scratch))


if __name__ == "__main__":
    main()
