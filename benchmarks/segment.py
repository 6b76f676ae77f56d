"""Where the time of `lgss segment` goes. Weights are downloaded already, and nothing else is cached.

python -m benchmarks.segment VIDEO
"""

import argparse
import functools
import os
import tempfile
from pathlib import Path

import lgss_jax
from benchmarks.measure import lgss, looped, print_markdown, run_command, timed
from lgss_jax.features.extraction import Footage
from lgss_jax.features.modalities import DEFAULT_NAMES, NAMES, open_modalities


def stages(video: Path, folder: Path) -> float:
    """Prints each stage's time in one process, with its compilation; returns the video's length."""
    seconds = {}
    seconds["shots"], footage = timed(lambda: Footage(video))
    seconds["decoding middle frames, thumbnails"], _ = timed(footage.thumbnails)
    for modality in open_modalities(NAMES):
        seconds[f"{modality.name}, with its decoding"], _ = timed(
            functools.partial(footage.describe, [modality])
        )
    seconds["scene model and grouping"], scenes = timed(
        lambda: lgss_jax.segment(video, modalities=DEFAULT_NAMES)
    )
    seconds["exports but clips"], _ = timed(lambda: lgss_jax.export(scenes, folder))
    seconds["clips"], _ = timed(lambda: lgss_jax.export(scenes, folder, ["clips"]))
    print_markdown([{"stage": stage, "seconds": value} for stage, value in seconds.items()])
    return float(footage.times[-1, 1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    video = parser.parse_args().video
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LGSS_CACHE"] = f"{folder}/cache"
        length, rows = stages(video, Path(folder)), []
        loops = round(7200 / length)
        long = looped(video, loops, Path(folder, f"long{video.suffix}"))
        for command, path, times in (("segment", video, 1), ("segment", long, loops), ("shots", long, loops)):
            figures = run_command(lgss(command, path), LGSS_CACHE=f"{folder}/{times}")
            speed = times * length / figures["seconds"]
            rows.append({"command": command, "minutes": times * length / 60, **figures, "x real time": speed})
        print_markdown(rows)


if __name__ == "__main__":
    main()
