"""Everything that is chosen on the validation films: the epoch, the calibration and the thresholds."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy import optimize, special

from lgss_jax.data.film_ref import FilmRef
from lgss_jax.film import UNKNOWN
from lgss_jax.metrics import (
    average_precision,
    best_threshold,
    decision_metrics,
    defined_mean,
    middle_best,
    required_labels,
)
from lgss_jax.scenes.model import Decision, SceneModel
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


def choose_decision(
    model: SceneModel, judges: Sequence[tuple[SceneModel, Sequence[FilmRef]]], cohesions: Sequence[float]
) -> SceneModel:
    """`model` with its calibration, threshold and grouping fitted to the `judges`' output.

    Each judge is an uncalibrated model with films that it did not train on: `model` itself, or its members.
    """
    raw = [film for judge, films in judges for film in labelled_log_odds(judge, films)]
    decision = fit_calibration(raw)
    threshold = best_threshold([(labels, special.expit(decision.calibrate(odds))) for labels, odds in raw])
    model = dataclasses.replace(model, decision=decision).with_decision(threshold=threshold)
    if model.grouping is None or model.grouping.objective == "paper":
        return model
    candidates = [
        model.with_grouping(cohesion=cohesion).with_decision(cut_bonus=float(bonus))
        for cohesion in cohesions
        for bonus in _CUT_BONUSES
    ]

    def qualities(judge: SceneModel, share: Sequence[FilmRef]) -> Iterator[list[float]]:
        for film, odds in judge.log_odds(ref.load() for ref in share):
            results = (
                candidate.decide([(film, decision.calibrate(odds))])[0].final for candidate in candidates
            )
            rows = (decision_metrics(result, np.asarray(result.prediction)) for result in results)
            yield [(row["miou"] or 0.0) + (1.0 if row["f1"] is None else row["f1"]) for row in rows]

    table = [
        row for judge, films in judges for row in hosts.share_out(functools.partial(qualities, judge), films)
    ]
    return candidates[middle_best(np.mean(table, axis=0))]
