"""Training the shot detector's network on examples.

JAX is imported only when training starts, since the workers that generate examples import this module too.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from lgss_jax.shot_training.broadcast import UNSEEN, Labels
from lgss_jax.shot_training.examples import labelled_transitions
from lgss_jax.shots.frame_labels import CUT, LABELS, NONE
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
_DROPPED_SHARE = 0.05  # Of the signals, in each crop. Nor may any one signal be relied on.
_PEAK_LEARNING_RATE = 3e-3
_RESUMED_LEARNING_RATE = 7e-4
_STEPS_PER_WARMUP_STEP = 20
_WEIGHT_DECAY = 0.1
_LARGEST_GRADIENT = 1.0

_SAMPLE_STRIDE = 7  # Every seventh frame is plenty for the signals' means and spreads.
_LEAST_SPREAD = 1e-3

_TRANSITION_WEIGHT = 6  # Shared among its frames, within these limits for each:
_FRAME_WEIGHT_RANGE = (0.6, 2)
_FAINT_PARTS = 8  # Within an eighth of its length of either end, a transition can hardly be seen.
_FAINT_WEIGHT = 0.3


class _Frames(NamedTuple):
    """All the examples end to end."""

    signals: Float[np.ndarray, "frame signal"]
    labels: Int[np.ndarray, " frame"]
    loss_weights: Float[np.ndarray, " frame"]


def fit(
    examples: Sequence[tuple[SignalTable, Labels]], steps: int, seed: int = 0, start: Weights | None = None
) -> Weights:
    """Trains on `steps` batches, from scratch or from `start`. Returns what `network.forward` takes."""
    import jax
    import optax

    from lgss_jax.support.compilation import tuned_jit

    random = np.random.default_rng(seed)
    frames = _end_to_end(examples)
    # Column by column, since NumPy sums accurately only along contiguous values.
    sample = frames.signals[::_SAMPLE_STRIDE].astype(np.float32, order="F")
    scaling = {"mean": sample.mean(axis=0), "spread": sample.std(axis=0) + _LEAST_SPREAD}
    weights, peak_rate = _initial_weights(random, signal_count=frames.signals.shape[1]), _PEAK_LEARNING_RATE
    if start:
        weights, scaling = ({name: start[name] for name in part} for part in (weights, scaling))
        peak_rate = _RESUMED_LEARNING_RATE
    schedule = optax.warmup_cosine_decay_schedule(
        0.0, peak_rate, warmup_steps=steps // _STEPS_PER_WARMUP_STEP, decay_steps=steps
    )
    optimizer = optax.chain(
        optax.clip_by_global_norm(_LARGEST_GRADIENT), optax.adamw(schedule, weight_decay=_WEIGHT_DECAY)
    )

    def loss(weights: Weights, frames: _Frames, key: jax.Array) -> Float[jax.Array, ""]:
        """Of one random crop."""
        crop_key, shift_key, drop_key = jax.random.split(key, 3)
        length, per_signal = _CROP_FRAMES + 2 * MARGIN, frames.signals.shape[1:]
        crop = jax.random.randint(crop_key, (), 0, len(frames.labels) - length) + np.arange(length)
        shift = _LEVEL_SHIFT * scaling["spread"] * jax.random.normal(shift_key, per_signal)
        is_dropped = jax.random.bernoulli(drop_key, _DROPPED_SHARE, per_signal)
        kept = (frames.signals[crop] + shift - scaling["mean"]) / (1 - _DROPPED_SHARE)
        logits = forward(weights | scaling, scaling["mean"] + jax.numpy.where(is_dropped, 0, kept))
        inner = crop[MARGIN:-MARGIN]
        losses = optax.softmax_cross_entropy_with_integer_labels(
            logits, frames.labels[inner].astype(np.int32)
        )
        return (losses * frames.loss_weights[inner]).mean()

    @tuned_jit
    def step(
        weights: Weights, state: optax.OptState, frames: _Frames, number: int
    ) -> tuple[optax.Params, optax.OptState]:
        keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), number), _BATCH)
        # One crop at a time stays in a CPU's cache, which is twice as fast as all at once.
        each = jax.lax.map(lambda key: jax.grad(loss)(weights, frames, key), keys)
        gradients = jax.tree.map(lambda stacked: stacked.mean(axis=0), each)
        updates, state = optimizer.update(gradients, state, weights)
        return optax.apply_updates(weights, updates), state

    state, on_device = optimizer.init(weights), jax.device_put(frames)
    with progress_bar("Training the shot detector", steps) as advance:
        for number in range(steps):
            weights, state = step(weights, state, on_device, number)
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
    add_layer("output", _CHANNELS, len(LABELS), _SMALL_START)
    for block in range(len(DILATIONS)):
        add_layer(f"conv{block}", 3 * _CHANNELS, _CHANNELS)
        add_layer(f"back{block}", _CHANNELS, _CHANNELS, _SMALL_START)
    return weights


def _end_to_end(examples: Sequence[tuple[SignalTable, Labels]]) -> _Frames:
    """Each example has margins as a video does in detection. They have no weight in the loss."""
    signals = [np.pad(signals, ((MARGIN, MARGIN), (0, 0)), "edge") for signals, _ in examples]
    labels = [np.pad(labels.clip(NONE), MARGIN, constant_values=NONE) for _, labels in examples]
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
    weights[labels == CUT] = _FRAME_WEIGHT_RANGE[1]
    weights[labels == UNSEEN] = 0
    return weights
