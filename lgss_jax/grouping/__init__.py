"""The movie level: global grouping of shots into scenes (LGSS section 4.4)."""

from lgss_jax.grouping.dp import Problem, best_cuts, cut_probabilities, log_partition, total_score
from lgss_jax.grouping.films import Grouped, group_film
from lgss_jax.grouping.objective import scene_scores, span_scores
from lgss_jax.grouping.settings import Grouping

__all__ = [
    "Grouped",
    "Grouping",
    "Problem",
    "best_cuts",
    "cut_probabilities",
    "group_film",
    "log_partition",
    "scene_scores",
    "span_scores",
    "total_score",
]
