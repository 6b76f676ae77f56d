"""Training the shot detector's network on examples.

JAX is imported only when training starts, since the workers that generate examples import this module too.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from lgss_jax.shot_training.broadcast import Labels
from lgss_jax.shot_training.examples import labelled_transitions
from lgss_jax.shots.frame_labels import KINDS, NONE
from lgss_jax.shots.network import DILATIONS, MARGIN, Weights, forward
from lgss_jax.shots.signals import SignalTable
from lgss_jax.support.progress import progress_bar

if TYPE_CHECKING:
    import jax

_CHANNELS = 48
_SMALL_START = 0.3  # Residual branches and the output start small, so that training starts steadily.

_BATCH = 8
_CROP_FRAMES = 384  # Long beside the margins, which are computed but not scored.
_LEVEL_SHIFT = 0.15  # In each signal's spread. Real footage shifts the levels, so none may be relied on.
_PEAK_LEARNING_RATE = 3e-3
_STEPS_PER_WARMUP_STEP = 20
_WEIGHT_DECAY = 0.1
_LARGEST_GRADIENT = 1.0

_SAMPLE_STRIDE = 7  # Every seventh frame is plenty for the signals' means and spreads.
_LEAST_SPREAD = 1e-3

_TRANSITION_WEIGHT = 6  # Shared among its frames, within these limits for each:
_FRAME_WEIGHT_RANGE = (0.6, 2)
_FAINT_PARTS = 8  # Within an eighth of its length of either end, a transition can hardly be seen.
_FAINT_WEIGHT = 0.2


class _Frames(NamedTuple):
    """All the examples end to end, or a batch of crops of them. A crop has no labels for its margins."""

    signals: Float[np.ndarray, "*crop frame signal"]
    labels: Int[np.ndarray, "*crop labelled"]
    loss_weights: Float[np.ndarray, "*crop labelled"]


def fit(examples: Sequence[tuple[SignalTable, Labels]], steps: int, seed: int = 0) -> Weights:
    """Trains from scratch for `steps` batches, and returns the weights that `network.forward` takes."""
    import jax
    import optax

    from lgss_jax.support.compilation import tuned_jit

    random = np.random.default_rng(seed)
    frames = _end_to_end(examples)
    # Column by column, since NumPy sums accurately only along contiguous values.
    sample = frames.signals[::_SAMPLE_STRIDE].astype(np.float32, order="F")
    scaling = {"mean": sample.mean(axis=0), "spread": sample.std(axis=0) + _LEAST_SPREAD}
    schedule = optax.warmup_cosine_decay_schedule(
        0.0, _PEAK_LEARNING_RATE, warmup_steps=steps // _STEPS_PER_WARMUP_STEP, decay_steps=steps
    )
    optimizer = optax.chain(
        optax.clip_by_global_norm(_LARGEST_GRADIENT), optax.adamw(schedule, weight_decay=_WEIGHT_DECAY)
    )

    def loss(weights: Weights, batch: _Frames) -> Float[jax.Array, ""]:
        logits = forward(weights | scaling, batch.signals)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch.labels)
        return (losses * batch.loss_weights).mean()

    @tuned_jit
    def step(weights: Weights, state: optax.OptState, batch: _Frames) -> tuple[optax.Params, optax.OptState]:
        updates, state = optimizer.update(jax.grad(loss)(weights, batch), state, weights)
        return optax.apply_updates(weights, updates), state

    weights = _initial_weights(random, signal_count=frames.signals.shape[1])
    state = optimizer.init(weights)
    with progress_bar("Training the shot detector", steps) as advance:
        for _ in range(steps):
            weights, state = step(weights, state, _random_batch(random, frames, scaling["spread"]))
            advance()
    return jax.device_get(weights) | scaling


def _initial_weights(random: np.random.Generator, signal_count: int) -> Weights:
    weights = {}

    def add_layer(name: str, inputs: int, outputs: int, gain: float = 1.0) -> None:
        scale = inputs**-0.5 * gain
        weights[f"{name}/kernel"] = random.standard_normal((inputs, outputs), np.float32) * scale
        weights[f"{name}/bias"] = np.zeros(outputs, np.float32)

    add_layer("input", signal_count, 2 * _CHANNELS)
    add_layer("mix", 2 * _CHANNELS, _CHANNELS)
    add_layer("output", _CHANNELS, len(KINDS), _SMALL_START)
    for block in range(len(DILATIONS)):
        add_layer(f"conv{block}", 3 * _CHANNELS, _CHANNELS)
        add_layer(f"back{block}", _CHANNELS, _CHANNELS, _SMALL_START)
    return weights


def _end_to_end(examples: Sequence[tuple[SignalTable, Labels]]) -> _Frames:
    """Each example has margins as a video does in detection. They have no weight in the loss."""
    signals = [np.pad(signals, ((MARGIN, MARGIN), (0, 0)), "edge") for signals, _ in examples]
    labels = [np.pad(labels, MARGIN, constant_values=NONE) for _, labels in examples]
    loss_weights = [np.pad(_loss_weights(labels), MARGIN) for _, labels in examples]
    return _Frames(np.concatenate(signals), np.concatenate(labels), np.concatenate(loss_weights))


def _loss_weights(labels: Labels) -> Float[np.ndarray, " frame"]:
    """A short transition has few frames, so each counts for more; the faint ends of a long one for less."""
    weights = np.ones(len(labels), np.float32)
    for transition in labelled_transitions(labels):
        start, end = transition.first_frame, transition.last_frame + 1
        weights[start:end] = np.clip(_TRANSITION_WEIGHT / transition.frames, *_FRAME_WEIGHT_RANGE)
        faint_frames = transition.frames // _FAINT_PARTS
        for edge in (start, end):
            weights[max(edge - faint_frames, 0) : edge + faint_frames] = _FAINT_WEIGHT
    return weights


def _random_batch(
    random: np.random.Generator, frames: _Frames, spread: Float[np.ndarray, " signal"]
) -> _Frames:
    length = _CROP_FRAMES + 2 * MARGIN
    crops = random.integers(len(frames.labels) - length, size=(_BATCH, 1)) + np.arange(length)
    shift = _LEVEL_SHIFT * spread * random.standard_normal((_BATCH, 1, len(spread)), np.float32)
    inner = crops[:, MARGIN:-MARGIN]
    return _Frames(
        frames.signals[crops] + shift, frames.labels[inner].astype(np.int32), frames.loss_weights[inner]
    )
