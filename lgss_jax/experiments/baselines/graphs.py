"""Baselines built on a graph of shots."""

import itertools

import numpy as np
from jaxtyping import Float, Int
from scipy import linalg
from sklearn.cluster import KMeans

from lgss_jax.experiments.baselines.scorer import Scores, Vectors
from lgss_jax.support.vectors import unit_length

SCENE_REACH = 12
"""About a scene's length in shots. Shots further apart are hardly joined, however alike they look."""
_SHARPNESS = 3  # Unrelated shots, whose cosine is 0, keep 5% of the affinity of equal ones.

_SHOTS_PER_CLUSTER = 10
_ALIGNED_WIDTHS = (2, 3)  # Shots on each side of a cut.
_GAP_PENALTY = 0.5  # For leaving a shot unmatched, where a perfect match gains 1.
_OFF_PEAK_SHARE = 0.5  # The method takes only local peaks. The other cuts keep an order, for AP.

Affinity = Float[np.ndarray, "shot shot"]


def affinity(vectors: Vectors, reach: float = np.inf) -> Affinity:
    """A Gaussian of the distance between unit vectors, which fades over `reach` shots."""
    index = np.arange(len(vectors), dtype=np.float32)
    shots_apart = index[:, None] - index
    return np.exp(_SHARPNESS * (vectors @ vectors.T - 1) - (shots_apart / reach) ** 2)


def spectral_clusters(
    weights: Affinity, counts: list[int], random: np.random.Generator
) -> list[Int[np.ndarray, " shot"]]:
    """Each shot's cluster, for each number of clusters. One eigendecomposition serves them all."""
    shots = len(weights)
    scale = weights.sum(axis=1) ** -0.5
    normalised = weights * scale * scale[:, None]
    _, eigenvectors = linalg.eigh(normalised, subset_by_index=[shots - max(counts), shots - 1])
    clusterings = []
    for count in counts:
        k_means = KMeans(count, n_init=1, random_state=random.integers(2**31))
        clusterings.append(k_means.fit_predict(unit_length(eigenvectors[:, -count:])))
    return clusterings


def graph_cut(vectors: Vectors, _: np.random.Generator) -> Scores:
    """Rasheed and Shah: split in two by normalised cut, again and again. Early, clean splits score most."""
    weights = affinity(vectors, SCENE_REACH).astype(float)
    summed = np.pad(weights, (1, 0)).cumsum(axis=0).cumsum(axis=1)
    scores = np.zeros(len(vectors) - 1)
    pending = [(0, len(vectors), 1.0)]
    while pending:
        start, end, parent_score = pending.pop()
        if end - start > 1:
            costs = _normalised_cuts(summed, start, end)
            split = start + 1 + int(costs.argmin())
            score = min(parent_score, max(1 - costs.min(), 0.0))
            scores[split - 1] = score
            pending += [(start, split, score), (split, end, score)]
    return scores


def _normalised_cuts(
    summed: Float[np.ndarray, "shot+1 shot+1"], start: int, end: int
) -> Float[np.ndarray, " split"]:
    """The cost of each split of shots `start` to `end - 1`, from the affinities' summed-area table."""
    split = np.arange(start + 1, end)
    within_left = summed[split, split] - 2 * summed[start, split] + summed[start, start]
    within_right = summed[end, end] - 2 * summed[split, end] + summed[split, split]
    across = summed[split, end] - summed[start, end] - summed[split, split] + summed[start, split]
    return across / (within_left + across) + across / (within_right + across)


def sequence_alignment(vectors: Vectors, random: np.random.Generator) -> Scores:
    """Chasanis et al.: cluster the shots, then align the clusters before each cut with those after it."""
    cluster_count = max(2, len(vectors) // _SHOTS_PER_CLUSTER)
    [cluster] = spectral_clusters(affinity(vectors), [cluster_count], random)
    membership = np.eye(cluster.max() + 1, dtype=np.float32)[cluster]
    centres = unit_length(membership.T @ vectors)
    likeness = centres @ centres.T

    last_shot = len(vectors) - 1
    matches = []
    for width in _ALIGNED_WIDTHS:
        shots_after = np.arange(1, last_shot + 1) + np.arange(width)[:, None]
        before = cluster[(shots_after - width).clip(0, last_shot)]
        after = cluster[shots_after.clip(0, last_shot)]
        matches.append(alignment_scores(before, after, likeness) / width)
    change = (1 - np.mean(matches, axis=0)) / 2
    is_peak = (change >= np.append(0, change[:-1])) & (change >= np.append(change[1:], 0))
    return np.where(is_peak, change, _OFF_PEAK_SHARE * change)


def alignment_scores(
    before: Int[np.ndarray, "width cut"],
    after: Int[np.ndarray, "width cut"],
    likeness: Float[np.ndarray, "cluster cluster"],
) -> Float[np.ndarray, " cut"]:
    """The best alignment of two sequences of clusters, by Needleman-Wunsch, for all cuts at once."""
    width, cuts = before.shape
    best = np.zeros((width + 1, width + 1, cuts))  # For the first i before the cut and the first j after.
    best[:, 0] = best[0, :] = -_GAP_PENALTY * np.arange(width + 1)[:, None]
    for i, j in itertools.product(range(width), repeat=2):
        matched = best[i, j] + likeness[before[i], after[j]]
        skipped = np.maximum(best[i, j + 1], best[i + 1, j]) - _GAP_PENALTY
        best[i + 1, j + 1] = np.maximum(matched, skipped)
    return best[width, width]
