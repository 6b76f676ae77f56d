"""Everything that is chosen on the validation films: the epoch, the calibration and the thresholds."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import optimize

from lgss_jax import metrics
from lgss_jax.data.film_ref import FilmRef
from lgss_jax.film import UNKNOWN
from lgss_jax.grouping.films import probability
from lgss_jax.scenes.draft import Decision
from lgss_jax.scenes.model import SceneModel
from lgss_jax.training import hosts

_CUT_BONUSES = np.concatenate([[-16.0, -8.0, -4.0, -2.0], np.arange(-1.0, 4.01, 0.25)])
_LEAST_SLOPE = 0.05  # Calibration must not flatten or reverse the network's ranking.
_LEAST_SPREAD = 1e-6


class Labelled(NamedTuple):
    """A film's known labels, and the network's log-odds for those cuts."""

    labels: Int[np.ndarray, " cut"]
    log_odds: Float[np.ndarray, " cut"]


class HeldOut(NamedTuple):
    """A model, and films that it did not train on."""

    model: SceneModel
    films: Sequence[FilmRef]


class EpochMetrics(NamedTuple):
    val_ap: float | None
    val_loss: float


def labelled_log_odds(model: SceneModel, films: Sequence[FilmRef]) -> list[Labelled]:
    def run(share: Sequence[FilmRef]) -> Iterator[tuple[list[int], list[float]]]:
        for draft in model.drafts(ref.load() for ref in share):
            labels = metrics.required_labels(draft.film)
            yield labels[labels != UNKNOWN].tolist(), draft.network_log_odds[labels != UNKNOWN].tolist()

    return [Labelled(np.array(labels, int), np.array(odds)) for labels, odds in hosts.share_out(run, films)]


def _pooled(films: Sequence[Labelled]) -> Labelled:
    return Labelled(*map(np.concatenate, zip(*films, strict=True)))


def validation_metrics(films: Sequence[Labelled], class_weights: Sequence[float]) -> EpochMetrics:
    """The loss is weighted cross-entropy whatever the run trains with, so that runs can be compared."""
    labels, log_odds = _pooled(films)
    if not np.isfinite(log_odds).all():
        return EpochMetrics(None, np.nan)
    losses = np.logaddexp(0.0, np.where(labels == 1, -log_odds, log_odds))
    ap = metrics.defined_mean(metrics.average_precision(*film) for film in films)
    return EpochMetrics(ap, float(np.average(losses, weights=np.asarray(class_weights)[labels])))


def fit_calibration(films: Sequence[Labelled]) -> Decision:
    """Platt scaling. Its softened targets keep the fit finite when the classes separate or one is absent."""
    labels, log_odds = _pooled(films)
    positives, negatives = labels.sum(), len(labels) - labels.sum()
    targets = np.where(labels == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    centre, spread = log_odds.mean(), log_odds.std() + _LEAST_SPREAD
    inputs = np.stack([(log_odds - centre) / spread, np.ones(len(log_odds))])

    def loss_and_gradient(weights: Float[np.ndarray, " 2"]) -> tuple[float, Float[np.ndarray, " 2"]]:
        fitted = weights @ inputs
        loss = np.sum(np.logaddexp(0.0, fitted) - targets * fitted)
        return loss, inputs @ (probability(fitted) - targets)

    bounds = [(_LEAST_SLOPE, None), (None, None)]
    slope, intercept = optimize.minimize(loss_and_gradient, [1.0, 0.0], jac=True, bounds=bounds).x
    return Decision(float(slope / spread), float(intercept - slope * centre / spread))


def choose_decision(model: SceneModel, held_out: Sequence[HeldOut], cohesions: Sequence[float]) -> SceneModel:
    """`model` with its calibration, threshold and grouping fitted on `held_out`: itself, or its members.

    A calibrated grouping gets the bonus that makes its scores sum to the boundaries.
    """
    scored = [film for part in held_out for film in labelled_log_odds(*part)]
    calibration = fit_calibration(scored)
    threshold = metrics.best_threshold(
        (film.labels, probability(calibration.calibrate(film.log_odds))) for film in scored
    )
    model = dataclasses.replace(model, decision=calibration).with_decision(threshold=threshold)
    if model.grouping is None or model.grouping.objective == "paper":
        return model
    candidates = [
        model.with_grouping(cohesion=cohesion).with_decision(cut_bonus=float(bonus))
        for cohesion in cohesions
        for bonus in _CUT_BONUSES
    ]
    outcomes = []
    for member, films in held_out:
        outcomes += hosts.share_out(functools.partial(_outcomes, candidates, member), films)
    qualities, surpluses = np.mean(outcomes, axis=0).T
    if not model.grouping.calibrated:
        return candidates[metrics.middle_best(qualities)]
    qualities, surpluses = qualities.reshape(len(cohesions), -1), surpluses.reshape(len(cohesions), -1)
    bonuses = [float(np.interp(0, own, _CUT_BONUSES)) for own in surpluses]
    best = np.argmax([np.interp(bonus, _CUT_BONUSES, qualities[at]) for at, bonus in enumerate(bonuses)])
    return model.with_grouping(cohesion=cohesions[int(best)]).with_decision(cut_bonus=bonuses[best])


def _outcomes(
    candidates: Sequence[SceneModel], member: SceneModel, films: Sequence[FilmRef]
) -> Iterator[list[tuple[float, float]]]:
    """For each film grouped as each candidate would: mIoU plus F1, and its scores less its boundaries."""
    for draft in member.drafts(ref.load() for ref in films):
        labels, outcomes = metrics.required_labels(draft.film), []
        for candidate in candidates:
            grouped = dataclasses.replace(
                draft, decision=candidate.decision, grouping=candidate.grouping
            ).group()
            row = metrics.decision_metrics(draft.film, grouped.prediction)
            # F1 is undefined only if there is no boundary and none was chosen, which is right.
            quality = (row["miou"] or 0.0) + (1.0 if row["f1"] is None else row["f1"])
            outcomes.append((quality, float(np.sum(grouped.scores - labels, where=labels != UNKNOWN))))
        yield outcomes
