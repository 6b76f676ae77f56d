"""Stages 2 to 4: each scores the candidates by their look, given examples. Vectors have unit length."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

Vectors = Float[np.ndarray, "row width"]
Scores = Float[np.ndarray, " candidate"]

_SVM_PENALTY = 10  # A few examples are all there is, so each must be fitted.
_SVM_SHARPNESS = 2
_GRAPH_SHARPNESS = 5
_GRAPH_NEIGHBOURS = 10
_GRAPH_DIFFUSION = 0.7  # The share of a node's label that comes from its neighbours.


class Examples(NamedTuple):
    """`assumed` are the shots ranked last so far, which stand in as negatives."""

    positive: Vectors
    negative: Vectors
    assumed: Vectors


def _gaussian_kernel(rows: Vectors, columns: Vectors, sharpness: float) -> Float[np.ndarray, "row column"]:
    """For unit vectors, half the squared distance is 1 less their product."""
    return np.exp(sharpness * (rows @ columns.T - 1))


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
    machine = SVC(kernel="precomputed", C=_SVM_PENALTY, class_weight="balanced")
    is_positive = np.arange(len(training)) < len(examples.positive)
    machine.fit(_gaussian_kernel(training, training, _SVM_SHARPNESS), is_positive)
    return _gaussian_kernel(candidates, training[machine.support_], _SVM_SHARPNESS) @ machine.dual_coef_[0]


def graph_ranking(candidates: Vectors, examples: Examples) -> Scores:
    """The examples' labels spread over a nearest-neighbour graph that the unlabelled candidates shape."""
    nodes = np.concatenate([examples.positive, examples.negative, candidates])
    labels = np.repeat([1.0, -1.0, 0.0], [len(examples.positive), len(examples.negative), len(candidates)])
    weights = _gaussian_kernel(nodes, nodes, _GRAPH_SHARPNESS)
    np.fill_diagonal(weights, 0)
    weakest_kept = np.sort(weights, axis=1)[:, -min(_GRAPH_NEIGHBOURS, len(nodes) - 1), None]
    weights = np.where(weights >= weakest_kept, weights, 0)
    weights = np.maximum(weights, weights.T)
    scale = (weights.sum(axis=1) + 1e-12) ** -0.5
    normalised = weights * scale * scale[:, None]
    diffused = np.linalg.solve(np.eye(len(nodes)) - _GRAPH_DIFFUSION * normalised, labels)
    return diffused[-len(candidates) :]


RERANKERS = {"nn": nearest_neighbours, "svm": support_vectors, "graph": graph_ranking}
