"""The recipe for the shipped shot detector.

python -m lgss_jax.shot_training.recipe OUTPUT.npz [--footage VIDEO FEATURE_FILE]
"""

import argparse
import concurrent.futures
import functools
import multiprocessing
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from lgss_jax.film import Film
from lgss_jax.shot_training.examples import Example, labelled_transitions, make_example
from lgss_jax.shot_training.fitting import fit
from lgss_jax.shot_training.takes import read_takes
from lgss_jax.shots.network import Weights, detect_in_signals
from lgss_jax.shots.transitions import score_transitions
from lgss_jax.support.files import atomic_path

_EDITS = 800  # The seeds below this make edits, and the later ones films of long takes.
_LONG_TAKE_FILMS = 450
_HELD_OUT = 40  # The first edits are scored, and not trained on.
_STEPS = 9000
_TAKE_SIZE = (160, 90)  # Larger than the examples' frames, to leave the camera room.

Footage = Sequence[tuple[Path, Path]]
"""Videos, each with a feature file that holds its shots."""


def generate(seeds: range, footage: Footage, workers: int) -> list[Example]:
    """An example per seed, in order, made by `workers` processes."""
    # One task per worker, so that each decodes the footage once.
    shares = [seeds[worker::workers] for worker in range(workers)]
    by_seed: dict[int, Example] = {}
    with concurrent.futures.ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for examples in pool.map(functools.partial(_make_examples, footage=footage), shares):
            by_seed |= examples
    return [by_seed[seed] for seed in seeds]


def _make_examples(seeds: range, footage: Footage) -> dict[int, Example]:
    takes = []
    for video, feature_file in footage:
        takes += read_takes(video, Film.load(feature_file).shots, _TAKE_SIZE)
    with threadpool_limits(1):
        return {seed: make_example(seed, takes, long_takes=seed >= _EDITS) for seed in seeds}


def _save(weights: Weights, path: Path) -> None:
    halved = {name: array.astype(np.float16) for name, array in weights.items()}
    with atomic_path(path) as scratch:
        np.savez_compressed(scratch, allow_pickle=False, **halved)


def _print_scores(weights: Weights, held_out: Sequence[Example]) -> None:
    videos = []
    for signals, labels in held_out:
        found = detect_in_signals([signals.astype(np.float32)], weights)
        videos.append((labelled_transitions(labels), found))
    print("On held-out generated edits:", score_transitions(*videos))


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
    parser.add_argument("--steps", type=int, default=_STEPS, help="batches to train on")
    parser.add_argument("--workers", type=int, default=2, help="processes that generate examples")
    options = parser.parse_args()
    examples = generate(range(_EDITS + _LONG_TAKE_FILMS), options.footage, options.workers)
    weights = fit(examples[_HELD_OUT:], options.steps)
    _save(weights, options.output)
    _print_scores(weights, examples[:_HELD_OUT])


if __name__ == "__main__":
    main()
