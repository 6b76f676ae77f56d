"""Shot detection beside PySceneDetect: accuracy on footage that played no part in training, and speed.

python -m benchmarks.shots DATA [--scenedetect PATH]

DATA holds video/ovsd_05_first_100s.mp4, video/ovsd_01.mp4 and ovsd/ovsd_05.npz.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import lgss_jax
from benchmarks.measure import lgss, print_markdown, run_command
from lgss_jax.shot_training.examples import Take, read_takes, replay
from lgss_jax.shots.transitions import Transition, score_transitions, transitions_between
from lgss_jax.synthetic.distractions import distract
from lgss_jax.synthetic.editing import edit
from lgss_jax.video.writer import write_video

DECODE_ONLY = """import av, sys
with av.open(sys.argv[1]) as file:
    file.streams.video[0].cctx.thread_type = "AUTO"
    for _ in file.decode(video=0): pass"""


def re_edit(takes: list[Take], seed: int, path: Path) -> list[Transition]:
    """Joins real shots with new transitions; adds flashes, light changes and captions to some."""
    random, transitions = np.random.default_rng(seed), list[Transition]()
    order = iter(np.tile(random.permutation(len(takes)), 10))

    def shoot(frames: int) -> np.ndarray:
        return distract(random, replay(random, takes[next(order)], frames).astype(np.float32))

    pieces = edit(random, shoot, 50, transitions, longest=72)
    write_video(path, (frame for piece in pieces for frame in piece.astype(np.uint8)), crf=str(22 + 4 * seed))
    return transitions


def accuracy(data: Path, folder: Path, scenedetect: str) -> None:
    def theirs(video: Path, detector: str) -> list[Transition]:
        words = [
            scenedetect,
            "-q",
            "-i",
            video,
            "-o",
            folder,
            detector,
            "list-scenes",
            "-s",
            "-f",
            "found.csv",
        ]
        subprocess.run(list(map(str, words)), check=True)
        return transitions_between(lgss_jax.read_shot_list(folder / "found.csv"))

    source = data / "video/ovsd_05_first_100s.mp4"
    shots = lgss_jax.read_shot_list(data / "ovsd/ovsd_05.npz")
    shots = shots[shots[:, 0] < 2400]
    takes = read_takes(source, shots, (256, 108))
    edits = {path: re_edit(takes, seed, path) for seed in range(4) for path in [folder / f"edit{seed}.mp4"]}
    rows = []
    for footage, truths in (("as released", {source: transitions_between(shots)}), ("re-edited", edits)):
        for detector in ("learned", "cuhk", "detect-adaptive", "detect-content"):
            pairs = [
                (
                    truth,
                    theirs(video, detector)
                    if "-" in detector
                    else lgss_jax.detect_shots(video, detector).transitions,
                )
                for video, truth in truths.items()
            ]
            result = score_transitions(*pairs)
            row = {"footage": footage, "transitions": sum(map(len, truths.values())), "detector": detector}
            row |= {key: result["total"][key] for key in ("missed", "false")}
            rows.append(row | {f"{name} F1": rates["f1"] or "-" for name, rates in result.items()})
    print_markdown(rows)


def speed(videos: dict[str, Path], scenedetect: str) -> None:
    rows = []
    for name, video in videos.items():
        commands: dict[str, list[Any]] = {
            "lgss shots": lgss("shots", video),
            "decoding": [sys.executable, "-c", DECODE_ONLY, video],
            "PySceneDetect": [scenedetect, "-q", "-i", video, "detect-adaptive"],
        }
        rounds = [{tool: run_command(words) for tool, words in commands.items()} for _ in range(3)]
        seconds = {
            tool: statistics.median(figures[tool]["seconds"] for figures in rounds) for tool in commands
        }
        ratios = {f"speed / {tool}": seconds[tool] / seconds["lgss shots"] for tool in list(commands)[1:]}
        rows.append(
            {"seconds": name, **seconds, **ratios, "peak MB": 1000 * rounds[0]["lgss shots"]["peak_gb"]}
        )
    print_markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scenedetect", default="scenedetect")
    parser.add_argument("--only", choices=["accuracy", "speed"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "speed":
            accuracy(options.data, Path(scratch), options.scenedetect)
        if options.only != "accuracy":
            source, large = options.data / "video/ovsd_05_first_100s.mp4", Path(scratch, "1080p.mp4")
            enlarge = ["-vf", "scale=1920:1080,noise=alls=4:allf=t", "-preset", "veryfast", "-crf", "22"]
            subprocess.run(["ffmpeg", "-v", "error", "-i", source, *enlarge, large], check=True)
            speed(
                {"360p, 10 min": options.data / "video/ovsd_01.mp4", "1080p, 100 s": large},
                options.scenedetect,
            )


if __name__ == "__main__":
    main()
