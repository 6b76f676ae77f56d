"""The default detector: dilated convolutions over the frame signals.

The forward pass takes NumPy or JAX arrays. JAX trains it; NumPy runs it, since importing JAX would
take as long as a short video does.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from jaxtyping import Bool, Float

from lgss_jax.shots.abrupt_cuts import abrupt_cuts, is_blank
from lgss_jax.shots.chunks import with_context
from lgss_jax.shots.frame_labels import NONE, Probabilities, read_transitions
from lgss_jax.shots.miniatures import Packed
from lgss_jax.shots.signals import SignalTable, frame_signals
from lgss_jax.shots.transitions import Transition

if TYPE_CHECKING:
    import jax

DILATIONS = (1, 1, 2, 4, 8, 16, 32, 8, 2, 1)
"""One residual block each. A block reads a frame, and the two this far before and after it."""
MARGIN = sum(DILATIONS)
"""How far the network looks on each side of a frame."""
WEIGHTS = Path(__file__).with_name("detector.npz")

_ABRUPT_CUT_CONFIDENCE = 0.9  # The rule that finds these has no probability of its own.

Array = TypeVar("Array", np.ndarray, "jax.Array")
Weights = dict[str, Float[np.ndarray, "..."]]
"""Each layer's "NAME/kernel" and "NAME/bias", and the "mean" and "spread" of the training signals."""


def forward(
    weights: Mapping[str, Array], signals: Float[Array, "*batch frame signal"]
) -> Float[Array, "*batch inner kind"]:
    """Logits for all but the first and last `MARGIN` frames."""
    arrays = signals.__array_namespace__()

    def dense(name: str, inputs: Float[Array, "*frame input"]) -> Float[Array, "*frame output"]:
        rows = inputs.reshape(-1, inputs.shape[-1])
        outputs = rows @ weights[f"{name}/kernel"] + weights[f"{name}/bias"]
        return outputs.reshape(*inputs.shape[:-1], -1)

    def relu(inputs: Float[Array, "*unit"]) -> Float[Array, "*unit"]:
        return arrays.maximum(inputs, 0)

    standardised = (signals - weights["mean"]) / weights["spread"]
    hidden = dense("mix", relu(dense("input", standardised)))
    for block, dilation in enumerate(DILATIONS):
        earlier = hidden[..., : -2 * dilation, :]
        current = hidden[..., dilation:-dilation, :]
        later = hidden[..., 2 * dilation :, :]
        convolved = dense(f"conv{block}", arrays.concat([earlier, current, later], axis=-1))
        hidden = current + dense(f"back{block}", relu(convolved))
    return dense("output", hidden)


def detect(chunks: Iterable[Packed], sensitivity: float = 0.0) -> list[Transition]:
    """The transitions in a video's miniatures, in order, by the shipped weights."""
    return detect_in_signals(frame_signals(chunks), _shipped_weights(), sensitivity)


def detect_in_signals(
    chunks: Iterable[SignalTable], weights: Weights, sensitivity: float = 0.0
) -> list[Transition]:
    """The transitions in a video's signals, in order."""
    probabilities, blank, abrupt = [], [], []
    for signals in with_context(chunks, MARGIN):
        logits = forward(weights, signals)
        logits[:, NONE] -= sensitivity
        probabilities.append(_softmax(logits))
        blank.append(is_blank(signals)[MARGIN:-MARGIN])
        abrupt.append(abrupt_cuts(signals)[MARGIN:-MARGIN])
    found = read_transitions(np.concatenate(probabilities), np.concatenate(blank))
    found += _missed_cuts(np.concatenate(abrupt), found)
    return sorted(found, key=lambda transition: transition.first_frame)


@functools.cache
def _shipped_weights() -> Weights:
    with np.load(WEIGHTS) as archive:
        return {name: array.astype(np.float32) for name, array in archive.items()}


def _softmax(logits: Float[np.ndarray, "frame kind"]) -> Probabilities:
    # Not SciPy's, which would be imported for this alone.
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _missed_cuts(abrupt: Bool[np.ndarray, " frame"], found: list[Transition]) -> list[Transition]:
    """The abrupt cuts that are neither in nor next to a transition that the network found."""
    missed = abrupt.copy()
    missed[0] = False
    for transition in found:
        missed[max(transition.first_frame - 1, 0) : transition.last_frame + 2] = False
    frames = np.flatnonzero(missed).tolist()
    return [Transition("cut", frame, frame, _ABRUPT_CUT_CONFIDENCE) for frame in frames]
