"""Grouping a film again as a person's decisions come in. The review page and `segment` both use this.

Decisions do three things. They bind their own cuts. A confirmed boundary makes others near it less likely.
And a logistic regression on the decided cuts learns where the model errs on this film.
docs/review.md says on which films the constants were chosen.
"""

import weakref

import numpy as np
from jaxtyping import Float, Int
from threadpoolctl import threadpool_limits

from lgss_jax.film import UNKNOWN
from lgss_jax.grouping.films import Grouped, probability
from lgss_jax.scenes.draft import Draft
from lgss_jax.scenes.similarity import describe_cuts

# What a confirmed boundary takes from the log-odds of the cuts up to three shots away, on either side.
_CROWDING = np.array([0.5, 1.0, 1.0, 0.0, 1.0, 1.0, 0.5])
# A rival is never chosen, so its score stays below a half; but scenes of one shot exist, so not at zero.
_RIVAL_SCORE = 0.45

# Standard deviations of the regression's prior: for a shift and a stretch of the log-odds, and for all that
# the cuts' descriptions add together.
_SHIFT, _STRETCH, _DESCRIPTION = 0.5, 0.2, 1.0
_PIVOT = -1.0  # The log-odds that a stretch leaves alone: about those of the cuts in doubt.
_AXES = 60
_PEERS = 9  # A decision is weighed by the cuts that are nearest to it in score.
_ENOUGH_DECISIONS = 5

_terms_of: weakref.WeakKeyDictionary[Draft, np.ndarray] = weakref.WeakKeyDictionary()


def regroup(draft: Draft, decided: Int[np.ndarray, " cut"], *, adapt: bool = True) -> Grouped:
    """The scenes and each cut's probability, given 1 or 0 for each decided cut and -1 for the others.

    An undecided cut beside a confirmed boundary is never chosen. `adapt=False` leaves out the regression.
    """
    if (decided == UNKNOWN).all():
        return draft.group()
    confirmed = decided == 1
    log_odds = draft.log_odds - _around(confirmed, _CROWDING)
    if adapt:
        log_odds = log_odds + _learned_correction(draft, decided)

    rivals = (_around(confirmed, np.ones(3)) > 0) & (decided == UNKNOWN)
    wanted_scenes = draft.grouping.scenes if draft.grouping else None
    if wanted_scenes and not confirmed.sum() < wanted_scenes <= ((decided != 0) & ~rivals).sum() + 1:
        return draft.group(decided, log_odds)
    grouped = draft.group(np.where(rivals, 0, decided), log_odds)
    grouped.scores[rivals] = np.minimum(probability(log_odds[rivals] + _bonus(draft)), _RIVAL_SCORE)
    return grouped


def warm_up(draft: Draft) -> None:
    """Does the imports, the compilation and the statistics that the first decisions would wait for."""
    decided = draft.thresholded().prediction.astype(np.int8)
    decided[-1:] = UNKNOWN
    regroup(draft, decided)


def chances(draft: Draft, grouped: Grouped) -> Float[np.ndarray, " cut"]:
    """How likely each cut is to be a boundary. Scores that are not calibrated hold the bonus too."""
    if draft.grouping and draft.grouping.calibrated:
        return grouped.scores
    scores = grouped.scores
    return scores / (scores + (1 - scores) * np.exp(_bonus(draft)))


def _bonus(draft: Draft) -> float:
    return draft.decision.cut_bonus if draft.grouping else 0.0


def _around(values: np.ndarray, window: Float[np.ndarray, " width"]) -> Float[np.ndarray, " cut"]:
    """The weighted sum of the values around each. Mode "same" fails on a film shorter than the window."""
    return np.convolve(np.pad(values, len(window) // 2), window, "valid")


def _learned_correction(draft: Draft, decided: Int[np.ndarray, " cut"]) -> Float[np.ndarray, " cut"]:
    """What to add to each cut's log-odds, by the most probable weights of the regression."""
    trust = _trust(draft, decided)
    used = trust > 0
    if not used.any() or (decided != UNKNOWN).all():
        return np.zeros(len(decided))
    from scipy.optimize import minimize  # Slow to import, and most runs have no decisions.

    if draft not in _terms_of:
        _terms_of[draft] = _terms(draft)
    terms = _terms_of[draft]
    known_terms, offsets, labels, trust = terms[used], draft.log_odds[used], decided[used], trust[used]

    def loss_and_gradient(weights: Float[np.ndarray, " term"]) -> tuple[float, Float[np.ndarray, " term"]]:
        log_odds = offsets + known_terms @ weights
        cross_entropy = np.logaddexp(0, log_odds) - labels * log_odds
        gradient = (trust * (probability(log_odds) - labels)) @ known_terms
        return trust @ cross_entropy + weights @ weights / 2, gradient + weights

    with threadpool_limits(1, "blas"):  # On so small a problem, threads only wait for each other.
        return terms @ minimize(loss_and_gradient, np.zeros(terms.shape[1]), jac=True, method="L-BFGS-B").x


def _trust(draft: Draft, decided: Int[np.ndarray, " cut"]) -> Float[np.ndarray, " cut"]:
    """How much each decision may teach, from 0 to 1.

    Someone who only corrects mistakes, or only marks boundaries, picks cuts by their answer, and a model
    fitted to those gets worse. So a decision counts as far as the cuts of like score were decided too, and
    only once the person has both agreed with the model and said "same scene" a few times.
    """
    known, order = decided != UNKNOWN, np.argsort(draft.log_odds, kind="stable")
    window = np.ones(_PEERS)
    decided_peers = np.empty(len(known))
    decided_peers[order] = _around(known[order], window) / _around(np.ones(len(known)), window)
    agreed = (decided == draft.thresholded().prediction).sum()
    experience = min(agreed, (decided == 0).sum(), _ENOUGH_DECISIONS) / _ENOUGH_DECISIONS
    return np.where(known, experience * decided_peers**2, 0.0)


def _terms(draft: Draft) -> Float[np.ndarray, "cut term"]:
    """The regression's inputs, scaled so that every weight has a standard normal prior."""
    table = describe_cuts(draft.film).features["cuts"][:-1].astype(float)
    table /= table.std(axis=0) + 1e-6
    variances, axes = np.linalg.eigh(table.T @ table)
    # Halfway to whitening, so that neither the main axes nor the noise decide alone.
    components = table @ axes[:, -_AXES:] / (variances[-_AXES:].clip(0) + 1e-6) ** 0.25
    components /= np.sqrt((components**2).sum(axis=1).mean()) + 1e-6
    shift = np.full(len(table), _SHIFT)
    return np.column_stack([shift, _STRETCH * (draft.log_odds - _PIVOT), _DESCRIPTION * components])
