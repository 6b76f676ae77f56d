"""The recipe for the shipped shot detector.

python -m lgss_jax.shot_training.recipe OUTPUT.npz [--footage VIDEO FEATURE_FILE]
"""

import argparse
import concurrent.futures
import functools
import multiprocessing
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from lgss_jax.film import Film
from lgss_jax.shot_training import examples
from lgss_jax.shots import network
from lgss_jax.shots.transitions import score_transitions
from lgss_jax.support.files import atomic_path
from lgss_jax.support.progress import progress_bar

Example = tuple[np.ndarray, np.ndarray]
_EDITS, _LONG_TAKES = 800, 450
_WIDTH = 48
_CROP, _BATCH = 384, 8


def _make_examples(seeds: Sequence[int], footage: Sequence[tuple[Path, Path]]) -> list[Example]:
    takes = [
        take
        for video, shots in footage
        for take in examples.read_takes(video, Film.load(shots).shots, (160, 90))
    ]
    with threadpool_limits(1):
        return [examples.make_example(seed, takes, long_takes=seed >= _EDITS) for seed in seeds]


def generate(seeds: range, footage: Sequence[tuple[Path, Path]], workers: int) -> list[Example]:
    """An example per seed. `footage` pairs videos with feature files that hold their shots."""
    with concurrent.futures.ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        work = functools.partial(_make_examples, footage=footage)
        shares = list(pool.map(work, [seeds[worker::workers] for worker in range(workers)]))
    return [shares[index % workers][index // workers] for index in range(len(seeds))]


def _initial_weights(random: np.random.Generator, signals: int) -> dict[str, np.ndarray]:
    shapes = {
        "input": (signals, 2 * _WIDTH),
        "mix": (2 * _WIDTH, _WIDTH),
        "output": (_WIDTH, len(network.KINDS)),
    }
    for layer in range(len(network.DILATIONS)):
        shapes |= {f"conv{layer}": (3 * _WIDTH, _WIDTH), f"back{layer}": (_WIDTH, _WIDTH)}
    weights = {}
    for name, shape in shapes.items():
        scale = shape[0] ** -0.5 * (0.3 if name.startswith(("back", "output")) else 1)
        weights[f"{name}/kernel"] = random.standard_normal(shape, np.float32) * scale
        weights[f"{name}/bias"] = np.zeros(shape[1], np.float32)
    return weights


def fit(data: Sequence[Example], steps: int, seed: int = 0) -> dict[str, np.ndarray]:
    import jax  # Not at the top: the workers that generate examples import this module too.
    import optax

    from lgss_jax.support.compilation import tuned_jit

    margin, random = network.MARGIN, np.random.default_rng(seed)
    signals = np.concatenate([np.pad(rows, ((margin, margin), (0, 0)), "edge") for rows, _ in data])
    labels = np.concatenate([np.pad(kinds, margin, constant_values=-1) for _, kinds in data])
    importance = np.concatenate([np.pad(_frame_weights(kinds), margin) for _, kinds in data])
    sample = signals[::7].astype(np.float32)
    scaling = {"mean": sample.mean(axis=0), "spread": sample.std(axis=0) + 1e-3}
    schedule = optax.warmup_cosine_decay_schedule(0.0, 3e-3, steps // 20, steps)
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(schedule, weight_decay=0.1))

    def loss(weights: Any, inputs: Any, targets: Any, shares: Any) -> Any:
        logits = network.forward(weights | scaling, inputs)
        return (optax.softmax_cross_entropy_with_integer_labels(logits, targets.clip(0)) * shares).mean()

    @tuned_jit
    def step(weights: Any, state: Any, inputs: Any, *batch: Any) -> Any:
        updates, state = optimizer.update(jax.grad(loss)(weights, inputs, *batch), state, weights)
        return optax.apply_updates(weights, updates), state

    weights = _initial_weights(random, signals.shape[1])
    state = optimizer.init(weights)
    with progress_bar("Training the shot detector", steps) as advance:
        for _ in range(steps):
            frames = random.integers(len(labels) - _CROP - 2 * margin, size=(_BATCH, 1)) + np.arange(
                _CROP + 2 * margin
            )
            # Real footage shifts each signal's level; so does this, so that no level is relied on.
            shift = (
                0.15 * scaling["spread"] * random.standard_normal((_BATCH, 1, signals.shape[1]), np.float32)
            )
            inner = frames[:, margin:-margin]
            weights, state = step(
                weights, state, signals[frames] + shift, labels[inner].astype(np.int32), importance[inner]
            )
            advance()
    return jax.device_get(weights) | scaling


def _frame_weights(labels: np.ndarray) -> np.ndarray:
    """A short transition has few frames, so each counts for more; the faint ends of a long one for less."""
    weights = np.ones(len(labels), np.float32)
    for transition in examples.labelled_transitions(labels):
        first, last, blur = transition.first_frame, transition.last_frame, transition.frames // 8
        weights[first : last + 1] = np.clip(6 / transition.frames, 0.6, 2)
        for edge in (first, last + 1):
            weights[max(edge - blur, 0) : edge + blur] = 0.2
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--footage", type=Path, nargs=2, action="append", default=[])
    parser.add_argument("--steps", type=int, default=9000)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    data = generate(range(_EDITS + _LONG_TAKES), options.footage, options.workers)
    held_out = 40
    weights = fit(data[held_out:], options.steps)
    with atomic_path(options.output) as scratch:
        halved = {name: array.astype(np.float16) for name, array in weights.items()}
        np.savez_compressed(scratch, allow_pickle=False, **halved)
    found = (network.detect_in_signals([rows.astype(np.float32)], weights) for rows, _ in data[:held_out])
    truth = (examples.labelled_transitions(labels) for _, labels in data[:held_out])
    print("On held-out generated edits:", score_transitions(*zip(truth, found, strict=True)))


if __name__ == "__main__":
    main()
