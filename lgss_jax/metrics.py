"""Scene segmentation metrics, as docs/method.md defines them. An undefined value is None."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from lgss_jax.film import UNKNOWN, Film, as_film

METRICS = ("ap", "pooled_ap", "miou", "precision", "recall", "f1", "recall_at_3s")
TOLERANCE_SECONDS = 3.0


def average_precision(truth: Bool[np.ndarray, " cut"], scores: Float[np.ndarray, " cut"]) -> float | None:
    """Area under the stepwise precision-recall curve, with tied scores taken together."""
    if not truth.any():
        return None
    _, level = np.unique(-scores, return_inverse=True)
    hits = np.bincount(level, weights=truth)
    return float(hits @ (hits.cumsum() / np.bincount(level).cumsum()) / truth.sum())


def mean_iou(
    shots: Int[np.ndarray, "shot 2"], truth: Bool[np.ndarray, " cut"], predicted: Bool[np.ndarray, " cut"]
) -> float:
    """Each scene's best overlap in frames with one of the other side's, averaged both ways.

    Frames in a gap between two shots count with the later shot.
    """
    edges = np.append(shots[0, 0], shots[:, 1] + 1)
    true_edges, predicted_edges = (edges[np.r_[True, cuts, True]] for cuts in (truth, predicted))
    # Two scenes that overlap share exactly one piece of the common refinement.
    pieces = np.union1d(true_edges, predicted_edges)
    owners = [np.searchsorted(side, pieces[:-1], "right") - 1 for side in (true_edges, predicted_edges)]
    shared = np.diff(pieces)
    iou = shared / (np.diff(true_edges)[owners[0]] + np.diff(predicted_edges)[owners[1]] - shared)
    best = [np.maximum.reduceat(iou, np.unique(owner, return_index=True)[1]) for owner in owners]
    return float(best[0].mean() + best[1].mean()) / 2


def recall_within(
    true_times: Float[np.ndarray, " true"], predicted_times: Float[np.ndarray, " predicted"], seconds: float
) -> float | None:
    """The share of true boundaries with a predicted one at most `seconds` away."""
    if not len(true_times):
        return None
    reach = seconds + 1e-9
    first = np.searchsorted(predicted_times, true_times - reach)
    return float(np.mean(np.searchsorted(predicted_times, true_times + reach) > first))


def decision_metrics(film: Film, predicted: Bool[np.ndarray, " cut"]) -> dict[str, float | None]:
    """The metrics that judge chosen cuts. At a cut whose label is unknown, neither side has a boundary."""
    labels = required_labels(film)
    truth, predicted = labels == 1, predicted & (labels != UNKNOWN)
    hits, wanted, chosen = int((truth & predicted).sum()), int(truth.sum()), int(predicted.sum())
    cut_times = film.seconds[:-1, 1]
    return {
        "miou": mean_iou(film.shots, truth, predicted) if not len(labels) or labels.max() > UNKNOWN else None,
        "precision": hits / max(chosen, 1) if wanted + chosen else None,
        "recall": hits / wanted if wanted else None,
        "f1": 2 * hits / (wanted + chosen) if wanted + chosen else None,
        "recall_at_3s": recall_within(cut_times[truth], cut_times[predicted], TOLERANCE_SECONDS),
    }


def score(films: Iterable[Film | str | Path], threshold: float | None = None) -> dict[str, Any]:
    """Every metric over films or files that hold `boundary` and `scores`; each film's own are under "films".

    A cut is chosen if its score is above `threshold`. Without one, a film's stored `prediction` is
    used, or else 0.5. All but `pooled_ap` are means over the films where they are defined.
    """
    rows, truths, scores = [], [np.zeros(0, bool)], [np.zeros(0)]
    for film in map(as_film, films):
        labels = required_labels(film)
        if film.scores is None:
            raise film.error("no 'scores' array to score")
        predicted = film.prediction
        if threshold is not None or predicted is None:
            predicted = film.scores > (0.5 if threshold is None else threshold)
        truths.append(labels[labels != UNKNOWN] == 1)
        scores.append(film.scores[labels != UNKNOWN])
        ap = average_precision(truths[-1], scores[-1])
        rows.append({"film": film.name, "ap": ap, **decision_metrics(film, predicted)})
    overall = {key: defined_mean(row.get(key) for row in rows) for key in METRICS}
    overall["pooled_ap"] = average_precision(np.concatenate(truths), np.concatenate(scores))
    return {**overall, "films": rows}


def best_threshold(films: Iterable[tuple[Int[np.ndarray, " cut"], Float[np.ndarray, " cut"]]]) -> float:
    """The score above which cuts give the best mean F1, over each film's known labels and their scores."""
    thresholds = np.arange(1, 100) / 100
    f1 = np.zeros(len(thresholds))
    for labels, scores in films:
        chosen = scores > thresholds[:, None]
        f1 += 2 * (chosen & (labels == 1)).sum(axis=1) / np.maximum(chosen.sum(axis=1) + labels.sum(), 1)
    return float(thresholds[middle_best(f1)])


def middle_best(quality: Float[np.ndarray, " candidate"]) -> int:
    """The best candidate; of several, the middle one, which is furthest from doing worse."""
    best = np.flatnonzero(quality >= quality.max() - 1e-9)
    return int(best[len(best) // 2])


def defined_mean(values: Iterable[Any]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None


def required_labels(film: Film) -> Int[np.ndarray, " cut"]:
    if film.boundary is None:
        raise film.error("no 'boundary' labels")
    return film.boundary
