"""The default detector: dilated convolutions over the frame signals.

The forward pass takes NumPy or JAX arrays. JAX trains it; NumPy runs it, since importing JAX would
take as long as a short video does.
"""

import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from lgss_jax.shots.abrupt_cuts import abrupt_cuts, is_blank
from lgss_jax.shots.miniatures import Packed, with_context
from lgss_jax.shots.signals import frame_signals
from lgss_jax.shots.transitions import Transition, runs

KINDS = ("none", "cut", "dissolve", "wipe", "fade")
DILATIONS = (1, 1, 2, 4, 8, 16, 32, 8, 2, 1)
MARGIN = sum(DILATIONS)
WEIGHTS = Path(__file__).with_name("detector.npz")

_EVIDENT = 0.9  # The confidence given to a cut that the network passed over.
# Real wipes are far rarer than generated ones, and things that cross the picture resemble them.
_EVIDENCE = {"dissolve": (0.75, 1), "wipe": (0.95, 5), "fade": (0.6, 1)}


def forward(
    weights: Mapping[str, Any], signals: Float[Any, "*batch frame signal"]
) -> Float[Any, "*batch inner kind"]:
    """Logits for all but the first and last `MARGIN` frames."""
    xp = signals.__array_namespace__()

    def dense(name: str, x: Any) -> Any:
        flat = x.reshape(-1, x.shape[-1]) @ weights[f"{name}/kernel"] + weights[f"{name}/bias"]
        return flat.reshape(*x.shape[:-1], -1)

    hidden = dense("mix", xp.maximum(dense("input", (signals - weights["mean"]) / weights["spread"]), 0))
    for layer, reach in enumerate(DILATIONS):
        taps = [hidden[..., at : hidden.shape[-2] - 2 * reach + at, :] for at in (0, reach, 2 * reach)]
        hidden = taps[1] + dense(
            f"back{layer}", xp.maximum(dense(f"conv{layer}", xp.concat(taps, axis=-1)), 0)
        )
    return dense("output", hidden)


@functools.cache
def _shipped_weights() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS) as archive:
        return {name: array.astype(np.float32) for name, array in archive.items()}


def detect(chunks: Iterable[Packed]) -> list[Transition]:
    return detect_in_signals(frame_signals(chunks), _shipped_weights())


def detect_in_signals(chunks: Iterable[np.ndarray], weights: Mapping[str, Any]) -> list[Transition]:
    chances, blank, evident = [], [], []
    for signals in with_context(chunks, MARGIN):
        logits = forward(weights, signals)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        chances.append(odds / odds.sum(axis=1, keepdims=True))
        blank.append(is_blank(signals)[MARGIN:-MARGIN])
        evident.append(abrupt_cuts(signals)[MARGIN:-MARGIN])
    found = read_transitions(np.concatenate(chances), np.concatenate(blank))
    unclaimed = np.concatenate(evident)
    for transition in found:
        unclaimed[max(transition.first_frame - 1, 0) : transition.last_frame + 2] = False
    found += [Transition("cut", at, at, _EVIDENT) for at in np.flatnonzero(unclaimed).tolist() if at]
    return sorted(found, key=lambda transition: transition.first_frame)


def read_transitions(
    chances: Float[np.ndarray, "frame kind"], blank: Bool[np.ndarray, " frame"]
) -> list[Transition]:
    """Turns each run of frames that are probably in a transition into one, or into its cuts."""
    change = 1 - chances[:, 0]
    inside = change > 0.25
    # A fade out, the blank after it and a fade in are one transition, however long the blank lasts.
    fading = inside & (chances[:, 1:].argmax(axis=1) == KINDS.index("fade") - 1) & (change > 0.5)
    for first, last in runs(blank):
        inside[first : last + 1] |= fading[max(first - 1, 0) : last + 2].any()
    found = []
    for first, last in runs(inside):
        part, peak = chances[first : last + 1], float(change[first : last + 1].max())
        kind = KINDS[1 + part[:, 1:].sum(axis=0).argmax()]
        if kind == "cut" or first == last:
            # Doubt about which of two frames starts the shot is no doubt about the cut.
            confidence = min(1.0, float(part[:, 1:].sum()))
            sure = np.flatnonzero(part[:, 1] > 0.5)
            for at in sure if len(sure) else [part[:, 1].argmax()] * (confidence > 0.3):
                frame = first + int(at)
                found.append(
                    Transition("cut", frame, frame, float(change[frame]) if len(sure) else confidence)
                )
        elif first > 0 and last < len(chances) - 1:  # A fade at either end joins no two shots.
            core = first + np.flatnonzero(change[first : last + 1] > 0.5)
            least_peak, fewest_frames = _EVIDENCE[kind]
            if peak > least_peak and len(core) >= fewest_frames:
                found.append(Transition(kind, int(core[0]), int(core[-1]), peak))
    return [transition for transition in found if transition.first_frame > 0]
