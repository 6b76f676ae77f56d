"""The recipe for the shipped shot detector.

python -m lgss_jax.shot_training.recipe OUTPUT.npz [--footage VIDEO FEATURE_FILE]
"""

import argparse
import concurrent.futures
import functools
import itertools
import multiprocessing
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int
from threadpoolctl import threadpool_limits

from lgss_jax.film import Film
from lgss_jax.shot_training.calibration import calibration
from lgss_jax.shot_training.examples import Example, labelled_transitions, make_examples
from lgss_jax.shot_training.fitting import fit
from lgss_jax.shot_training.takes import Take, corrected, read_takes
from lgss_jax.shot_training.unedited import CROPS, unedited_films
from lgss_jax.shots.frame_labels import with_whole_fades
from lgss_jax.shots.network import Weights, detect_in_signals, read_weights
from lgss_jax.shots.transitions import Record, score_transitions
from lgss_jax.support.files import atomic_path
from lgss_jax.support.progress import progress_bar

# A second, shorter stage of training goes on from the first, with films of the hard genres added.
_FILMS, _HARD_FILMS = 1500, 330
_STEPS, _HARD_STEPS = 16_000, 4500
_FIRST_HARD_SEED = 1_000_000
_HELD_OUT_EVERY = 12  # One film in so many is not trained on. It calibrates the confidences.
_TAKE_SIZE = (160, 90)  # Larger than the examples' frames, to leave the camera room.

Footage = tuple[tuple[Path, Path], ...]
"""Videos, each with a feature file that holds its shots."""


def generate(seeds: range, footage: Footage, folder: Path, workers: int) -> list[list[Example]]:
    """The examples of each seed. Those that `folder` lacks are made, and kept there."""
    paths = {seed: folder / f"{seed}.npz" for seed in seeds}
    missing = {seed: path for seed, path in paths.items() if not path.exists()}
    with (
        concurrent.futures.ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool,
        progress_bar("Generating films", len(missing)) as advance,
    ):
        for _ in pool.map(functools.partial(_write_examples, footage), missing, missing.values()):
            advance()
    return [_read_examples(path) for path in paths.values()]


def _read_examples(path: Path) -> list[Example]:
    with np.load(path) as archive:
        arrays = list(archive.values())
    return list(map(Example, arrays[::2], arrays[1::2]))


def _write_examples(footage: Footage, seed: int, path: Path) -> None:
    examples = make_examples(seed, _worker_takes(footage), hard=seed >= _FIRST_HARD_SEED)
    with atomic_path(path) as scratch:
        np.savez(scratch, *itertools.chain.from_iterable(examples))


@functools.cache
def _worker_takes(footage: Footage) -> list[Take]:
    """Runs once in each worker."""
    threadpool_limits(1)
    takes = []
    for video, feature_file in footage:
        takes += read_takes(video, _shots_in(feature_file), _TAKE_SIZE)
    return takes


def _shots_in(feature_file: Path) -> Int[np.ndarray, "shot 2"]:
    return corrected(Film.load(feature_file).shots, feature_file.stem)


def real_films(footage: Footage) -> list[list[Example]]:
    with threadpool_limits(1, "blas"):
        return [
            film
            for video, file in footage
            for crop in CROPS
            for film in unedited_films(video, _shots_in(file), crop)
        ]


def train(
    films: Sequence[Sequence[Example]], steps: int, seed: int = 0, start: Weights | None = None
) -> tuple[Weights, Record]:
    """Calibrated weights, and their scores on the held-out films."""
    held_out = _held_out(films)
    others = [example for number, film in enumerate(films) if number % _HELD_OUT_EVERY for example in film]
    weights = fit(others, steps, seed, start)
    with threadpool_limits(1, "blas"):
        weights["calibration"] = calibration(weights, held_out)
        return weights, scores(weights, held_out)


def _held_out(films: Sequence[Sequence[Example]]) -> list[Example]:
    return [example for film in films[::_HELD_OUT_EVERY] for example in film]


def scores(weights: Weights, examples: Sequence[Example]) -> Record:
    videos = []
    for signals, labels in examples:
        truth = with_whole_fades(labelled_transitions(labels), len(labels))
        videos.append((truth, detect_in_signals([signals.astype(np.float32)], weights)))
    return score_transitions(*videos)


def save(weights: Weights, path: Path) -> None:
    halved = {name: array.astype(np.float16) for name, array in weights.items()}
    with atomic_path(path) as scratch:
        np.savez_compressed(scratch, allow_pickle=False, **halved)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the file for the weights")
    parser.add_argument(
        "--footage",
        type=Path,
        nargs=2,
        action="append",
        default=[],
        metavar=("VIDEO", "FEATURE_FILE"),
        help="real shots to edit beside generated ones; may be repeated",
    )
    parser.add_argument(
        "--examples",
        type=Path,
        help="a folder that keeps them and the first stage; empty it if they would change",
    )
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the numbers of films and steps")
    parser.add_argument("--seed", type=int, default=0, help="of the training, not of the examples")
    parser.add_argument("--workers", type=int, default=2, help="processes that generate examples")
    options = parser.parse_args()
    footage = tuple((video, feature_file) for video, feature_file in options.footage)

    def scaled(count: int) -> int:
        return round(options.scale * count)

    with tempfile.TemporaryDirectory() as scratch:
        folder = options.examples or Path(scratch)
        films = generate(range(scaled(_FILMS)), footage, folder, options.workers) + real_films(footage)
        first_stage = folder / f"weights-{options.seed}-{scaled(_STEPS)}.npz"
        if not first_stage.exists():
            save(train(films, scaled(_STEPS), options.seed)[0], first_stage)
        hard_seeds = range(_FIRST_HARD_SEED, _FIRST_HARD_SEED + scaled(_HARD_FILMS))
        films += generate(hard_seeds, footage, folder, options.workers)
        start = read_weights(first_stage)
    end, _ = train(films, scaled(_HARD_STEPS), options.seed + 1, start)
    # The second stage unlearns some of the first, and their mean keeps most of both.
    weights = {name: (start[name] + end[name].astype(np.float16)) / 2 for name in end}
    save(weights, options.output)
    print("On held-out films:", scores(weights, _held_out(films)))


if __name__ == "__main__":
    main()
