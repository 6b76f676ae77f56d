"""The movie level: global grouping of shots into scenes (LGSS section 4.4)."""

from lgss_jax.grouping.dp import best_cuts, cut_probabilities, total_score
from lgss_jax.grouping.films import Grouped, Grouping, group_films
from lgss_jax.grouping.objective import span_scores

__all__ = [
    "Grouped",
    "Grouping",
    "best_cuts",
    "cut_probabilities",
    "group_films",
    "span_scores",
    "total_score",
]
