"""Turning the network's output into confidences: of those at 0.8, four in five are true."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from lgss_jax.shot_training.broadcast import UNSEEN
from lgss_jax.shot_training.examples import Example, labelled_transitions
from lgss_jax.shots.frame_labels import KINDS, candidates
from lgss_jax.shots.network import Weights, label_probabilities
from lgss_jax.shots.transitions import Transition, are_true

# How many times rarer each kind is taken to be in real films than in the examples, beside what resembles it.
_RARITY = {"cut": 1, "dissolve": 1.5, "wipe": 3, "fade": 1.5}
_AS_GIVEN = (1.0, 0.0, 0.0)  # The network's own log-odds, for a kind with nothing to fit.


def calibration(weights: Weights, held_out: Sequence[Example]) -> Float[np.ndarray, "kind 3"]:
    """For each kind, a logistic regression from a candidate's evidence to whether it is true."""
    from sklearn.linear_model import LogisticRegression

    rows = []
    for signals, labels in held_out:
        found = candidates(label_probabilities([signals.astype(np.float32)], weights))
        verdicts = are_true(labelled_transitions(labels), [Transition(*candidate) for candidate in found])
        for candidate, is_true in zip(found, verdicts, strict=True):
            if UNSEEN not in labels[candidate.first_frame : candidate.last_frame + 1]:
                rows.append((candidate.family, candidate.evidence[:-1], is_true))
    families, evidence, truths = map(np.array, zip(*rows, strict=True))

    table = np.tile(_AS_GIVEN, (len(KINDS), 1))
    for family, kind in enumerate(KINDS):
        own = families == family
        if len(set(truths[own])) > 1:
            fitted = LogisticRegression().fit(evidence[own], truths[own])
            table[family] = [*fitted.coef_[0], fitted.intercept_[0] - np.log(_RARITY[kind])]
    return table.astype(np.float32)
