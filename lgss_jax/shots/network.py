"""The default detector: dilated convolutions over the frame signals.

The forward pass takes NumPy or JAX arrays. JAX trains it; NumPy runs it, since importing JAX would
take as long as a short video does.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from jaxtyping import Float

from lgss_jax.shots.chunks import with_context
from lgss_jax.shots.frame_labels import Probabilities, candidates, with_whole_fades
from lgss_jax.shots.miniatures import Chunk
from lgss_jax.shots.pace import Pace
from lgss_jax.shots.signals import SignalTable, frame_signals
from lgss_jax.shots.transitions import Transition

if TYPE_CHECKING:
    import jax

DILATIONS = (1, 1, 2, 4, 8, 16, 32, 8, 2, 1)
"""One residual block each. A block reads a frame, and the two this far before and after it."""
MARGIN = sum(DILATIONS)
"""How far the network looks on each side of a frame."""
WEIGHTS = Path(__file__).with_name("detector.npz")

Array = TypeVar("Array", np.ndarray, "jax.Array")
Weights = dict[str, Float[np.ndarray, "..."]]
"""Each layer's "NAME/kernel" and "NAME/bias", the "mean" and "spread" of the training signals, and the
"calibration": for each kind of transition, the weights of a candidate's evidence in its log-odds."""


def forward(
    weights: Mapping[str, Array], signals: Float[Array, "*batch frame signal"]
) -> Float[Array, "*batch inner label"]:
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


def detect(chunks: Iterable[Chunk], sensitivity: float = 0.0) -> list[Transition]:
    """The transitions in a video's miniatures, in order, by the shipped weights."""
    pace = Pace()
    found = detect_in_signals(frame_signals(pace.steps(chunks)), _shipped_weights(), sensitivity)
    return pace.in_frames(found)


def detect_in_signals(
    chunks: Iterable[SignalTable], weights: Weights, sensitivity: float = 0.0
) -> list[Transition]:
    """The transitions whose log-odds are above `-sensitivity`, in order."""
    probabilities = label_probabilities(chunks, weights)
    parts = []
    for candidate in candidates(probabilities):
        log_odds = float(weights["calibration"][candidate.family] @ candidate.evidence)
        if log_odds + sensitivity > 0:
            confidence = 1 / (1 + math.exp(-log_odds))
            parts.append(Transition(candidate.kind, candidate.first_frame, candidate.last_frame, confidence))
    return with_whole_fades(parts, len(probabilities))


def label_probabilities(chunks: Iterable[SignalTable], weights: Weights) -> Probabilities:
    return np.concatenate([_softmax(forward(weights, signals)) for signals in with_context(chunks, MARGIN)])


@functools.cache
def _shipped_weights() -> Weights:
    return read_weights(WEIGHTS)


def read_weights(path: Path) -> Weights:
    with np.load(path) as archive:
        return {name: array.astype(np.float32) for name, array in archive.items()}


def _softmax(logits: Float[np.ndarray, "frame label"]) -> Probabilities:
    # Not SciPy's, which would be imported for this alone.
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
