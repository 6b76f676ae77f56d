"""Everything that is chosen on the validation films: the epoch, the calibration and the thresholds."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy import optimize, special

from lgss_jax.film import UNKNOWN
from lgss_jax.metrics import average_precision, decision_metrics, defined_mean, required_labels
from lgss_jax.scene_model import Decision, SceneModel
from lgss_jax.splits import FilmRef
from lgss_jax.training import hosts

Labelled = list[tuple[Int[np.ndarray, " cut"], Float[np.ndarray, " cut"]]]
_CUT_BONUSES = np.concatenate([[-16.0, -8.0, -4.0, -2.0], np.arange(-1.0, 4.01, 0.25)])


def labelled_log_odds(model: SceneModel, films: Sequence[FilmRef]) -> Labelled:
    """Each film's known labels, and the model's log-odds for those cuts."""

    def run(share: Sequence[FilmRef]) -> Iterator[Any]:
        for film, odds in model.log_odds(ref.load() for ref in share):
            labels = required_labels(film)
            yield labels[labels != UNKNOWN].tolist(), odds[labels != UNKNOWN].tolist()

    return [(np.array(labels, int), np.array(odds)) for labels, odds in hosts.share_out(run, films)]


def validation_metrics(films: Labelled, class_weights: Sequence[float]) -> dict[str, Any]:
    labels, odds = map(np.concatenate, zip(*films, strict=True))
    losses = np.logaddexp(0.0, np.where(labels == 1, -odds, odds))
    return {
        "val_ap": defined_mean(average_precision(labels == 1, odds) for labels, odds in films),
        "val_loss": float(np.average(losses, weights=np.asarray(class_weights)[labels])),
    }


def fit_calibration(films: Labelled) -> Decision:
    """Platt scaling. Its softened targets keep the fit finite when the classes separate or one is absent."""
    labels, odds = map(np.concatenate, zip(*films, strict=True))
    positives, negatives = labels.sum(), len(labels) - labels.sum()
    targets = np.where(labels == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    centre, spread = odds.mean(), odds.std() + 1e-6
    inputs = np.stack([(odds - centre) / spread, np.ones(len(odds))])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = weights @ inputs
        return np.sum(np.logaddexp(0.0, fitted) - targets * fitted), inputs @ (
            special.expit(fitted) - targets
        )

    slope, intercept = optimize.minimize(loss, [1.0, 0.0], jac=True, bounds=[(0.05, None), (None, None)]).x
    return Decision(float(slope / spread), float(intercept - slope * centre / spread))


def best_threshold(films: Labelled) -> float:
    """The probability above which cuts give the best mean F1: the middle one, if several do."""
    thresholds = np.arange(1, 100) / 100
    f1 = np.zeros(len(thresholds))
    for labels, odds in films:
        chosen = special.expit(odds) > thresholds[:, None]
        f1 += 2 * (chosen @ labels) / np.maximum(chosen.sum(axis=1) + labels.sum(), 1)
    return _middle_best(thresholds, f1)


def _middle_best(candidates: np.ndarray, quality: np.ndarray) -> float:
    best = candidates[quality >= quality.max() - 1e-9]
    return float(best[len(best) // 2])


def _with_decision(model: SceneModel, **changes: float) -> SceneModel:
    return dataclasses.replace(model, decision=dataclasses.replace(model.decision, **changes))


def _best_cut_bonus(model: SceneModel, films: Sequence[FilmRef]) -> float:
    def run(share: Sequence[FilmRef]) -> Iterator[list[float]]:
        for scored in model.log_odds(ref.load() for ref in share):
            results = (
                _with_decision(model, cut_bonus=bonus).decide([scored])[0].final for bonus in _CUT_BONUSES
            )
            rows = (decision_metrics(film, np.asarray(film.prediction)) for film in results)
            yield [(row["miou"] or 0.0) + (1.0 if row["f1"] is None else row["f1"]) for row in rows]

    return _middle_best(_CUT_BONUSES, np.mean(hosts.share_out(run, films), axis=0))


def choose_decision(model: SceneModel, films: Sequence[FilmRef]) -> SceneModel:
    """The model with its calibration, its threshold and its grouping's cut bonus fitted to `films`."""
    raw = labelled_log_odds(dataclasses.replace(model, decision=Decision()), films)
    model = dataclasses.replace(model, decision=fit_calibration(raw))
    threshold = best_threshold([(labels, model.decision.calibrate(odds)) for labels, odds in raw])
    model = _with_decision(model, threshold=threshold)
    if model.grouping is None or model.grouping.objective == "paper":
        return model
    return _with_decision(model, cut_bonus=_best_cut_bonus(model, films))
