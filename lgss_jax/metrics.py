"""Scene segmentation metrics, as docs/method.md defines them. An undefined value is None."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

from lgss_jax.errors import InputError
from lgss_jax.film import UNKNOWN, Film, as_film

FILM_METRICS = ("ap", "miou", "precision", "recall", "f1", "recall_at_3s")
METRICS = ("ap", "pooled_ap", "miou", "precision", "recall", "f1", "recall_at_3s", "auc", "pooled_f1")
TOLERANCE_SECONDS = 3.0
_EVEN_ODDS = 0.5
_THRESHOLDS = np.arange(1, 100) / 100
_ROUNDING = 1e-9

Labels = Int[np.ndarray, " cut"]
Scores = Float[np.ndarray, " cut"]
Result = dict[str, Any]
"""Each of `METRICS`, with each film's own under "films"."""


def _as_labels(values: ArrayLike, allowed: tuple[int, ...] = (UNKNOWN, 0, 1)) -> Labels:
    labels = np.asarray(values)
    if labels.ndim != 1 or not np.isin(labels, allowed).all():
        raise InputError(f"expected one of {allowed} for each cut, not {labels!r:.80}")
    return labels.astype(np.int8)


def _labelled(
    labels: ArrayLike, values: ArrayLike
) -> tuple[Bool[np.ndarray, " known"], Float[np.ndarray, " known"]]:
    """For the cuts whose label is known: whether each is a boundary, and its value."""
    labels, values = _as_labels(labels), np.asarray(values, float)
    if values.shape != labels.shape or np.isnan(values).any():
        raise InputError(f"{len(labels)} labels need as many numbers, not NaN or the shape {values.shape}")
    return labels[labels != UNKNOWN] == 1, values[labels != UNKNOWN]


def _counts_by_score(truth: Bool[np.ndarray, " cut"], scores: Scores) -> Float[np.ndarray, "2 level"]:
    """How many boundaries, and how many other cuts, have each score, from the highest down."""
    level = np.unique(-scores, return_inverse=True)[1]
    return np.stack([np.bincount(level, weights=truth), np.bincount(level, weights=~truth)])


def average_precision(labels: ArrayLike, scores: ArrayLike) -> float | None:
    """Area under the stepwise precision-recall curve, with ties taken together. Labels of -1 are left out."""
    truth, scores = _labelled(labels, scores)
    if not truth.any():
        return None
    hits, misses = _counts_by_score(truth, scores)
    return float(hits @ (hits.cumsum() / (hits + misses).cumsum()) / truth.sum())


def roc_auc(labels: ArrayLike, scores: ArrayLike) -> float | None:
    """The chance that a boundary outscores another cut, with a tie as half. Labels of -1 are left out."""
    truth, scores = _labelled(labels, scores)
    if truth.all() or not truth.any():
        return None
    hits, misses = _counts_by_score(truth, scores)
    return float(misses @ (hits.cumsum() - hits / 2) / (hits.sum() * misses.sum()))


def f1_score(labels: ArrayLike, predicted: ArrayLike) -> float | None:
    """Of the chosen cuts. Labels of -1 are left out."""
    truth, chosen = _labelled(labels, _as_labels(predicted, (0, 1)))
    total = truth.sum() + chosen.sum()
    return float(2 * chosen[truth].sum() / total) if total else None


def mean_iou(shots: ArrayLike, labels: ArrayLike, predicted: ArrayLike) -> float:
    """Each scene's best overlap in frames with one of the other side's, averaged both ways.

    `shots` are first and last frames; those in a gap between two shots count with the later one. At a cut
    whose label is -1, neither side has a boundary.
    """
    shots, labels, predicted = np.asarray(shots, np.int64), _as_labels(labels), _as_labels(predicted, (0, 1))
    if shots.shape != (len(labels) + 1, 2) or predicted.shape != labels.shape:
        raise InputError(
            f"shots {shots.shape} do not fit {len(labels)} labels and {len(predicted)} predictions"
        )
    edges = np.append(shots[0, 0], shots[:, 1] + 1)
    true_edges = edges[np.r_[True, labels == 1, True]]
    predicted_edges = edges[np.r_[True, (predicted == 1) & (labels != UNKNOWN), True]]
    # Two scenes that overlap share exactly one piece of the common refinement.
    pieces = np.union1d(true_edges, predicted_edges)
    owners = [np.searchsorted(side, pieces[:-1], "right") - 1 for side in (true_edges, predicted_edges)]
    shared = np.diff(pieces)
    iou = shared / (np.diff(true_edges)[owners[0]] + np.diff(predicted_edges)[owners[1]] - shared)
    best = [np.maximum.reduceat(iou, np.unique(owner, return_index=True)[1]) for owner in owners]
    return float(best[0].mean() + best[1].mean()) / 2


def recall_within(true_times: ArrayLike, predicted_times: ArrayLike, seconds: float) -> float | None:
    """The share of true boundaries with a predicted one at most `seconds` away."""
    true_times, predicted_times = np.asarray(true_times, float), np.sort(np.asarray(predicted_times, float))
    if not len(true_times):
        return None
    reach = seconds + _ROUNDING
    first = np.searchsorted(predicted_times, true_times - reach)
    return float(np.mean(np.searchsorted(predicted_times, true_times + reach) > first))


def decision_metrics(film: Film, predicted: ArrayLike) -> dict[str, float | None]:
    """The metrics that judge chosen cuts. At a cut whose label is unknown, neither side has a boundary."""
    labels = required_labels(film)
    truth, chosen = labels == 1, (_as_labels(predicted, (0, 1)) == 1) & (labels != UNKNOWN)
    hits, cut_times = int((truth & chosen).sum()), film.seconds[:-1, 1]
    is_unlabelled = len(labels) > 0 and (labels == UNKNOWN).all()
    return {
        "miou": None if is_unlabelled else mean_iou(film.shots, truth, chosen),
        "precision": hits / max(int(chosen.sum()), 1) if (truth | chosen).any() else None,
        "recall": hits / int(truth.sum()) if truth.any() else None,
        "f1": f1_score(truth, chosen),
        "recall_at_3s": recall_within(cut_times[truth], cut_times[chosen], TOLERANCE_SECONDS),
    }


def score(films: Iterable[Film | str | Path], threshold: float | None = None) -> Result:
    """Every metric over films, or feature files, that hold `boundary` and `scores`.

    Args:
      films: The predictions.
      threshold: A cut is chosen if its score is above this. Without it, a film's stored `prediction` is
        used, or else 0.5. It does not move `pooled_f1`.

    Returns:
      `pooled_ap`, `auc` and `pooled_f1` over all cuts at once, the others as means over the films where
      they are defined, and each film's own under "films". If the films have several annotators,
      "annotators" holds the metrics against each, and their "mean".

    Raises:
      InputError: If a file cannot be read, or lacks labels or scores.
    """
    scored = [as_film(film).without_features() for film in films]
    result = _against_boundary(scored, threshold)
    by_annotator = {}
    for name in sorted({name for film in scored for name in film.annotators}):
        own = [film.replace(boundary=film.annotators[name]) for film in scored if name in film.annotators]
        by_annotator[name] = mean_metrics([_against_boundary(own, threshold)])
    if by_annotator:
        result["annotators"] = {**by_annotator, "mean": mean_metrics(list(by_annotator.values()))}
    return result


def _against_boundary(films: list[Film], threshold: float | None) -> Result:
    rows: list[Result] = []
    labels, scores, uncalibrated = [np.zeros(0, np.int8)], [np.zeros(0)], [np.zeros(0)]
    for film in films:
        labels.append(required_labels(film))
        if film.scores is None:
            raise film.error("no 'scores' array to score")
        scores.append(film.scores)
        uncalibrated.append(film.scores if film.uncalibrated is None else film.uncalibrated)
        predicted = film.prediction
        if threshold is not None or predicted is None:
            predicted = film.scores > (_EVEN_ODDS if threshold is None else threshold)
        ap = average_precision(labels[-1], film.scores)
        rows.append({"film": film.name, "ap": ap, **decision_metrics(film, predicted)})
    all_labels, all_scores = np.concatenate(labels), np.concatenate(scores)
    return {
        **{key: defined_mean(row.get(key) for row in rows) for key in METRICS},
        "pooled_ap": average_precision(all_labels, all_scores),
        "auc": roc_auc(all_labels, all_scores),
        "pooled_f1": f1_score(all_labels, np.concatenate(uncalibrated) > _EVEN_ODDS),
        "films": rows,
    }


def best_threshold(films: Iterable[tuple[ArrayLike, ArrayLike]]) -> float:
    """The score above which cuts give the best mean F1, over each film's labels and scores."""
    f1 = np.zeros(len(_THRESHOLDS))
    for truth, scores in itertools.starmap(_labelled, films):
        chosen = scores > _THRESHOLDS[:, None]
        f1 += 2 * (chosen & truth).sum(axis=1) / np.maximum(chosen.sum(axis=1) + truth.sum(), 1)
    return float(_THRESHOLDS[middle_best(f1)])


def middle_best(quality: Float[np.ndarray, " candidate"]) -> int:
    """The best candidate; of several, the middle one, which is furthest from doing worse."""
    best = np.flatnonzero(quality >= quality.max() - _ROUNDING)
    return int(best[len(best) // 2])


def defined_mean(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None


def mean_metrics(results: Sequence[Result]) -> dict[str, float | None]:
    """The mean of each metric that the results have."""
    return {key: defined_mean(result[key] for result in results) for key in METRICS if key in results[0]}


def required_labels(film: Film) -> Labels:
    if film.boundary is None:
        raise film.error("no 'boundary' labels")
    return film.boundary
