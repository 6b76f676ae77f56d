"""`lgss segment` and `lgss index` as whole processes, beside another version's, and where the time goes.

python -m benchmarks.segment VIDEO [--against OTHER/.venv/bin/lgss] [--repeats 3] [--stages] [--long]

Weights are downloaded already. Every run has a video that is not cached. A "first" run also compiles
everything; a "later" one, as for a user's second film, finds the compiled functions of the run before.
"""

import argparse
import functools
import os
import resource
import shutil
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

import lgss_jax
from benchmarks.measure import lgss, looped, print_markdown, run_command, timed
from lgss_jax.features.extraction import Footage
from lgss_jax.features.modalities import DEFAULT_NAMES, NAMES, open_modalities
from lgss_jax.video.source import Video

_LONG_SECONDS = 7200

Figures = dict[str, float]


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_uncached(program: list[str], command: str, video: Path, folder: Path) -> Figures:
    """One process, with nothing in `folder` kept of earlier runs but what does not depend on the video."""
    for made in (folder / "index", *folder.glob("cache/videos-*")):
        shutil.rmtree(made, ignore_errors=True)
    options = ["--index", folder / "index"] if command == "index" else []
    before = _children_cpu_seconds()
    figures = run_command([*program, command, video, *options], LGSS_CACHE=str(folder / "cache"))
    return {**figures, "cpu_seconds": _children_cpu_seconds() - before}


def compare(programs: dict[str, list[str]], command: str, video: Path, repeats: int) -> None:
    """Prints medians. The programs take turns, so that a change in the machine's load falls on both."""
    runs: dict[tuple[str, str], list[Figures]] = defaultdict(list)
    for _ in range(repeats):
        for version, program in programs.items():
            with tempfile.TemporaryDirectory() as folder:
                for run in ("first", "later"):
                    runs[run, version].append(run_uncached(program, command, video, Path(folder)))
    medians = {
        key: {name: statistics.median(each[name] for each in figures) for name in figures[0]}
        for key, figures in runs.items()
    }
    rows = []
    for (run, version), figures in sorted(medians.items()):
        row = {"command": command, "run": run, "version": version, **figures}
        row["x real time"] = _length(video) / figures["seconds"]
        if "other" in programs:
            row["x other"] = medians[run, "other"]["seconds"] / figures["seconds"]
        rows.append(row)
    print_markdown(rows)


def _length(path: Path) -> float:
    with Video(path) as video:
        return (video.expected_frames or 0) / video.nominal_fps


def stages(video: Path, folder: Path) -> None:
    """Prints each stage's time in one process, with its compilation."""
    os.environ["LGSS_CACHE"] = str(folder / "cache")
    seconds = {}
    seconds["shots"], footage = timed(lambda: Footage(video))
    seconds["decoding middle frames, thumbnails"], _ = timed(footage.thumbnails)
    for modality in open_modalities([*NAMES, "entity"]):
        describe = functools.partial(footage.describe, [modality])
        seconds[f"{modality.name}, with its decoding"], _ = timed(describe)
    segment = functools.partial(lgss_jax.segment, video, modalities=DEFAULT_NAMES)
    seconds["scene model and grouping"], scenes = timed(segment)
    seconds["exports but clips"], _ = timed(lambda: lgss_jax.export(scenes, folder))
    seconds["clips"], _ = timed(lambda: lgss_jax.export(scenes, folder, ["clips"]))
    print_markdown([{"stage": stage, "seconds": value} for stage, value in seconds.items()])


def long_film(video: Path, folder: Path) -> None:
    loops = round(_LONG_SECONDS / _length(video))
    long = looped(video, loops, folder / f"long{video.suffix}")
    length, rows = loops * _length(video), []
    for command in ("segment", "shots"):
        figures = run_uncached(lgss(), command, long, folder)
        speed = length / figures["seconds"]
        rows.append({"command": command, "minutes": length / 60, **figures, "x real time": speed})
    print_markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--against", help="another version's lgss program")
    parser.add_argument("--commands", nargs="*", default=["segment", "index"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--stages", action="store_true", help="also time each stage and modality")
    parser.add_argument("--long", action="store_true", help="also loop the video to two hours")
    arguments = parser.parse_args()
    programs = {"this": lgss()}
    if arguments.against:
        programs["other"] = [arguments.against]
    for command in arguments.commands:
        compare(programs, command, arguments.video, arguments.repeats)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.long:
            long_film(arguments.video, Path(folder))
        if arguments.stages:
            stages(arguments.video, Path(folder))


if __name__ == "__main__":
    main()
