"""Grouping a film again as a person's decisions come in. The review page and `segment` both use this."""

import numpy as np
from jaxtyping import Int

from lgss_jax.grouping.films import Grouped
from lgss_jax.scenes.draft import Draft

# Boundaries on neighbouring cuts are rare, but the network often splits its vote between two.
_RIVAL_PENALTY = 4.0


def regroup(draft: Draft, decided: Int[np.ndarray, " cut"]) -> Grouped:
    """The scenes and each cut's probability, given 1 or 0 for each decided cut and -1 for the others."""
    confirmed = np.pad(decided == 1, 1)
    is_rival = confirmed[:-2] | confirmed[2:]
    return draft.group(decided, np.where(is_rival, draft.log_odds - _RIVAL_PENALTY, draft.log_odds))
