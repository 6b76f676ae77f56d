"""Baselines built on a graph of shots."""

import itertools

import numpy as np
from jaxtyping import Float, Int
from scipy import linalg
from sklearn.cluster import KMeans

from lgss_jax.support.vectors import unit_length

Affinity = Float[np.ndarray, "shot shot"]


def affinity(vectors: Float[np.ndarray, "shot width"], reach: float = np.inf) -> Affinity:
    """A Gaussian of the distance between shots, which fades over `reach` shots."""
    index = np.arange(len(vectors), dtype=np.float32)
    return np.exp(3 * (vectors @ vectors.T - 1) - ((index[:, None] - index) / reach) ** 2)


def spectral_clusters(
    weights: Affinity, counts: list[int], random: np.random.Generator
) -> list[Int[np.ndarray, " shot"]]:
    """Each shot's cluster, for each number of clusters."""
    scale, size = weights.sum(axis=1) ** -0.5, len(weights)
    axes = linalg.eigh(weights * scale * scale[:, None], subset_by_index=[size - max(counts), size - 1])[1]
    embeddings = (unit_length(axes[:, -count:]) for count in counts)
    return [
        KMeans(rows.shape[1], n_init=1, random_state=random.integers(2**31)).fit_predict(rows)
        for rows in embeddings
    ]


def graph_cut(vectors: np.ndarray, _: np.random.Generator) -> Float[np.ndarray, " cut"]:
    """Rasheed and Shah: split in two by normalised cut, again and again. Early, clean splits score most."""
    total = np.pad(affinity(vectors, reach=12).astype(float), (1, 0)).cumsum(axis=0).cumsum(axis=1)
    scores, pending = np.zeros(len(vectors) - 1), [(0, len(vectors), 1.0)]
    while pending:
        start, end, ceiling = pending.pop()
        if len(at := np.arange(start + 1, end)):
            left = total[at, at] - 2 * total[start, at] + total[start, start]
            right = total[end, end] - 2 * total[at, end] + total[at, at]
            across = total[at, end] - total[start, end] - total[at, at] + total[start, at]
            cost = across / (left + across) + across / (right + across)
            best = int(at[cost.argmin()])
            scores[best - 1] = level = min(ceiling, max(1 - cost.min(), 0.0))
            pending += [(start, best, level), (best, end, level)]
    return scores


def sequence_alignment(vectors: np.ndarray, random: np.random.Generator) -> Float[np.ndarray, " cut"]:
    """Chasanis et al.: cluster the shots, then align the clusters before each cut with those after it."""
    [cluster] = spectral_clusters(affinity(vectors), [max(2, len(vectors) // 10)], random)
    centres = np.eye(cluster.max() + 1, dtype=np.float32)[cluster].T @ vectors
    centres = unit_length(centres)
    likeness, cuts, gap, totals = centres @ centres.T, np.arange(len(vectors) - 1), 0.5, []
    for width in (2, 3):
        before, after = (
            cluster[(cuts + first + np.arange(width)[:, None]).clip(0, len(cuts))] for first in (1 - width, 1)
        )
        # Needleman-Wunsch, for all cuts at once.
        table = -gap * np.indices((width + 1, width + 1, len(cuts)))[:2].sum(axis=0)
        for i, j in itertools.product(range(width), repeat=2):
            skipped = np.maximum(table[i, j + 1], table[i + 1, j]) - gap
            table[i + 1, j + 1] = np.maximum(table[i, j] + likeness[before[i], after[j]], skipped)
        totals.append(table[-1, -1] / width)
    change = (1 - np.mean(totals, axis=0)) / 2
    is_peak = (change >= np.append(0, change[:-1])) & (change >= np.append(change[1:], 0))
    return change * np.where(is_peak, 1.0, 0.5)
