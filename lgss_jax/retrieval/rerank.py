"""Stages 2 to 4: each scores the candidates by their look, given examples. Vectors have unit length."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

Vectors = Float[np.ndarray, "row width"]
Scores = Float[np.ndarray, " candidate"]
_NEIGHBOURS = 10
_SPREAD = 0.7


class Examples(NamedTuple):
    """`assumed` are the shots ranked last so far, which stand in as negatives."""

    positive: Vectors
    negative: Vectors
    assumed: Vectors


def nearest_neighbours(candidates: Vectors, examples: Examples) -> Scores:
    """Nearness to the closest example, less that to a negative one where it is closer still."""

    def distance(others: Vectors) -> Scores:
        return np.sqrt(np.maximum(2 - 2 * (candidates @ others.T).max(axis=1, initial=-1.0), 0))

    near = distance(examples.positive)
    return -near - np.maximum(near - distance(examples.negative), 0)


def support_vectors(candidates: Vectors, examples: Examples) -> Scores:
    """An SVM with a Gaussian kernel."""
    from sklearn.svm import SVC  # Slow to import, and words alone never need it.

    training = np.concatenate(examples)
    if len(training) == len(examples.positive):
        return nearest_neighbours(candidates, examples)
    machine = SVC(kernel="precomputed", C=10, class_weight="balanced")
    machine.fit(np.exp(2 * (training @ training.T - 1)), np.arange(len(training)) < len(examples.positive))
    return np.exp(2 * (candidates @ training[machine.support_].T - 1)) @ machine.dual_coef_[0]


def graph_ranking(candidates: Vectors, examples: Examples) -> Scores:
    """The examples' labels spread over a nearest-neighbour graph that the unlabelled candidates shape."""
    nodes = np.concatenate([examples.positive, examples.negative, candidates])
    labels = np.repeat([1.0, -1.0, 0.0], [len(examples.positive), len(examples.negative), len(candidates)])
    weights = np.exp(5 * (nodes @ nodes.T - 1))
    np.fill_diagonal(weights, 0)
    weights *= weights >= np.sort(weights, axis=1)[:, -min(_NEIGHBOURS, len(nodes) - 1), None]
    weights = np.maximum(weights, weights.T)
    scale = (weights.sum(axis=1) + 1e-12) ** -0.5
    spread = np.linalg.solve(np.eye(len(nodes)) - _SPREAD * weights * scale * scale[:, None], labels)
    return spread[-len(candidates) :]


STAGES = {"nn": nearest_neighbours, "svm": support_vectors, "graph": graph_ranking}
