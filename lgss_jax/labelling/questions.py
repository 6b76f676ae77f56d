"""Which cut to ask about next, and how much is left to gain."""

import numpy as np
from jaxtyping import Bool, Float

# Finding a boundary is worth more than rejecting a cut, so the best question has odds of two to one.
_BEST_ODDS = 2.0
# The page moves on before an answer is saved, so it goes by a list that is one answer old. An answer changes
# the chances of its neighbours most, so the questions of one list lie apart.
_SPACING = 3
_LIST_LENGTH = 30


def next_questions(chances: Float[np.ndarray, " cut"], reviewed: Bool[np.ndarray, " cut"]) -> list[int]:
    """The unreviewed cuts that are most worth a look, best first."""
    worth = np.minimum(chances, _BEST_ODDS * (1 - chances))
    ranked = np.argsort(-worth, kind="stable")
    questions: list[int] = []
    for cut in ranked[~reviewed[ranked]].tolist():
        if all(abs(cut - other) >= _SPACING for other in questions):
            questions.append(cut)
        if len(questions) == _LIST_LENGTH:
            break
    return questions


def expected_mistakes(chances: Float[np.ndarray, " cut"], chosen: Bool[np.ndarray, " cut"]) -> float:
    """False boundaries plus missed ones, if the chances are right."""
    return float(np.where(chosen, 1 - chances, chances).sum())
