"""A film that the network has scored, ready to be grouped as often as decisions change."""

import dataclasses
import functools

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from lgss_jax.film import Film
from lgss_jax.grouping.films import Grouped, compile_grouping, group_film, probability
from lgss_jax.grouping.settings import Grouping
from lgss_jax.metrics import Labels, required_labels
from lgss_jax.scenes.similarity import shot_vectors


@dataclasses.dataclass(frozen=True)
class Decision:
    """What was chosen on validation films to turn the network's output into cuts.

    Attributes:
      slope, intercept: Map the network's log-odds to calibrated ones.
      threshold: Without grouping, a cut with a higher calibrated probability is chosen.
      cut_bonus: Added to each cut's calibrated log-odds in the grouping.
    """

    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5
    cut_bonus: float = 0.0

    def calibrate(self, log_odds: Float[np.ndarray, " cut"]) -> Float[np.ndarray, " cut"]:
        return self.slope * log_odds + self.intercept


@dataclasses.dataclass(frozen=True, eq=False)
class Draft:
    """`film` has the modalities that the model used, and `network_log_odds` are uncalibrated."""

    film: Film
    network_log_odds: Float[np.ndarray, " cut"]
    decision: Decision
    grouping: Grouping | None

    @property
    def log_odds(self) -> Float[np.ndarray, " cut"]:
        """Each cut's calibrated log-odds, before grouping."""
        if not np.isfinite(self.network_log_odds).all():
            raise self.film.error("the model's output is not finite; are the features on the scale it knows?")
        return self.decision.calibrate(self.network_log_odds)

    @functools.cached_property
    def _vectors(self) -> Float[np.ndarray, "shot width"]:
        return _grouped_vectors(self.film, self.grouping)

    def _checked(self, decided: ArrayLike) -> Labels:
        return required_labels(self.film.without_features(boundary=decided))

    def thresholded(self, log_odds: Float[np.ndarray, " cut"] | None = None) -> Grouped:
        """Each cut judged alone."""
        scores = probability(self.log_odds if log_odds is None else log_odds)
        return Grouped(scores > self.decision.threshold, scores)

    def group(
        self,
        decided: ArrayLike | None = None,
        log_odds: Float[np.ndarray, " cut"] | None = None,
    ) -> Grouped:
        """The film's scenes, and each cut's probability given the decisions.

        Args:
          decided: 1 where a scene must end, 0 where it must go on, and -1 elsewhere.
          log_odds: Calibrated ones to use in place of the network's.
        """
        log_odds = self.log_odds if log_odds is None else log_odds
        decided = None if decided is None else self._checked(decided)
        if self.grouping is not None:
            gains = log_odds + self.decision.cut_bonus
            return group_film(self._vectors, gains, self.grouping, self.film.edges, decided)
        prediction, scores = self.thresholded(log_odds)
        if decided is None:
            return Grouped(prediction, scores)
        return Grouped(
            np.where(decided < 0, prediction, decided == 1), np.where(decided < 0, scores, decided)
        )


def _grouped_vectors(film: Film, grouping: Grouping | None) -> Float[np.ndarray, "shot width"]:
    return shot_vectors(film, centre=grouping is None or grouping.objective != "paper")


def prepare_grouping(film: Film, grouping: Grouping | None) -> None:
    """Compiles what the film's draft will need."""
    if grouping is not None:
        compile_grouping(_grouped_vectors(film, grouping), grouping, film.edges)
