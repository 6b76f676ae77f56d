"""The labels that the network gives to frames, and the transitions that they stand for."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lgss_jax.shots.pace import STEPS_PER_SECOND
from lgss_jax.shots.transitions import Transition, runs

LABELS = ("none", "cut", "early dissolve", "early wipe", "fade out", "late dissolve", "late wipe", "fade in")
"""A cut is labelled on the first frame of the new shot. A gradual transition has an early half and a late
one, so that two of them can be told apart with no plain frame between. A fade out ends in a blank
picture and a fade in begins with one; the blank frames themselves are "none"."""
NONE, CUT = LABELS.index("none"), LABELS.index("cut")
KINDS = ("cut", "dissolve", "wipe", "fade")

Probabilities = Float[np.ndarray, "frame label"]

_EARLY = slice(LABELS.index("early dissolve"), LABELS.index("late dissolve"))
_LATE = slice(LABELS.index("late dissolve"), None)
_POSSIBLE = 0.1  # Frames this likely to be in a transition are looked at together.
_LIKELY = 0.5
_CLEAR_LEAD = 0.2  # By this much one half must be likelier than the other, for the frame to count as in it.
_SUREST = 1 - 1e-4  # Keeps the log-odds finite.

# A blank picture that lasts this long is a shot of its own, and not a pause within one transition.
_LONGEST_PAUSE = 2 * STEPS_PER_SECOND
_LONGEST_PAUSE_AT_A_CUT = STEPS_PER_SECOND // 3


class Candidate(NamedTuple):
    """What may be a transition, or one half of a fade. Its `share` is the probability by the network."""

    kind: str
    first_frame: int
    last_frame: int
    share: float

    @property
    def family(self) -> int:
        """An index into `KINDS`."""
        return KINDS.index(self.kind.split()[0])

    @property
    def evidence(self) -> Float[np.ndarray, " 3"]:
        """What its confidence is a logistic function of."""
        share = min(self.share, _SUREST)
        return np.array([np.log(share / (1 - share)), np.log(self.last_frame - self.first_frame + 1), 1])


def candidates(probabilities: Probabilities) -> list[Candidate]:
    """In order: the frames that are likely cuts, and each run of others that may be in a transition."""
    in_transition = 1 - probabilities[:, NONE]
    is_cut = probabilities[:, CUT] > _LIKELY
    # Doubt about which of two frames starts the shot is no doubt about the cut.
    doubt = np.pad(np.where(is_cut, 0, probabilities[:, CUT]), 1)
    shares = in_transition + doubt[:-2] + doubt[2:]
    found = [
        Candidate("cut", frame, frame, float(shares[frame])) for frame in np.flatnonzero(is_cut).tolist()
    ]

    rest = np.where(is_cut[:, None], 0, probabilities)
    rest[np.convolve(is_cut, np.ones(3))[1:-1] > 0, CUT] = 0
    for first, last in runs(rest[:, CUT:].sum(axis=1) > _POSSIBLE):
        for start, stop in itertools.pairwise(_divisions(rest[first : last + 1])):
            found.append(_candidate(rest[first + start : first + stop], first + start))
    return sorted(found, key=lambda candidate: candidate.first_frame)


def _divisions(run: Probabilities) -> Iterator[int]:
    """The run's ends, and between them wherever a transition, or the second half of a fade, begins."""
    lateness = run[:, _LATE].sum(axis=1) - run[:, _EARLY].sum(axis=1)
    is_fade = (
        run[:, [LABELS.index("fade out"), LABELS.index("fade in")]].sum(axis=1) > run[:, CUT:].sum(axis=1) / 2
    )
    yield 0
    for before, after in itertools.pairwise(np.flatnonzero(np.abs(lateness) > _CLEAR_LEAD).tolist()):
        begins_again = lateness[before] > 0 > lateness[after]
        turns = lateness[before] < 0 < lateness[after]
        if begins_again or (turns and is_fade[before] and is_fade[after]):
            yield (before + after + 1) // 2
    yield len(run)


def _candidate(run: Probabilities, first_frame: int) -> Candidate:
    total = dict(zip(LABELS, run.sum(axis=0).tolist(), strict=True))
    by_kind = {kind: sum(total[label] for label in LABELS if kind in label) for kind in KINDS}
    kind = max(KINDS, key=by_kind.__getitem__)
    in_transition = run[:, CUT:].sum(axis=1)
    within = np.flatnonzero(in_transition > in_transition.max() / 2)
    first, last = int(within[0]), int(within[-1])
    if kind == "cut" or (first == last and kind != "fade"):
        frame = first_frame + int(in_transition.argmax())
        return Candidate("cut", frame, frame, float(max(by_kind["cut"], in_transition.max())))
    if kind == "fade":
        kind = max("fade out", "fade in", key=total.__getitem__)
    return Candidate(
        kind, first_frame + first, first_frame + last, float(in_transition[first : last + 1].mean())
    )


def with_whole_fades(parts: Iterable[Transition], frames: int) -> list[Transition]:
    """Joins what leads into a short blank with what leads out of it. A fade at either end joins no shots."""
    joined: list[Transition] = []
    for part in _unbroken(parts):
        if joined and _is_pause_between(joined[-1], part):
            earlier = joined.pop()
            confidence = max(earlier.confidence, part.confidence)
            joined.append(Transition("fade", earlier.first_frame, part.last_frame, confidence))
        else:
            joined.append(part)
    if joined and joined[0].kind == "fade in" and joined[0].first_frame < _LONGEST_PAUSE:
        del joined[0]
    if joined and joined[-1].kind == "fade out" and joined[-1].last_frame >= frames - _LONGEST_PAUSE:
        del joined[-1]
    return [part._replace(kind=part.kind.split()[0]) for part in joined if part.first_frame > 0]


def _unbroken(parts: Iterable[Transition]) -> list[Transition]:
    """A picture cannot fade out twice running, nor in. Two such halves that touch are one."""
    whole: list[Transition] = []
    for part in parts:
        if whole and part.kind.startswith("fade") and (whole[-1].kind, whole[-1].last_frame + 1) == part[:2]:
            earlier = whole.pop()
            confidence = max(earlier.confidence, part.confidence)
            whole.append(part._replace(first_frame=earlier.first_frame, confidence=confidence))
        else:
            whole.append(part)
    return whole


def _is_pause_between(earlier: Transition, later: Transition) -> bool:
    pause = later.first_frame - earlier.last_frame - 1
    match earlier.kind, later.kind:
        case "fade out", "fade in":
            return pause < _LONGEST_PAUSE
        case ("fade out", "cut") | ("cut", "fade in"):
            return pause < _LONGEST_PAUSE_AT_A_CUT
    return False
