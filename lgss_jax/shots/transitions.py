"""Transitions, the shots between them, and how well detected ones match true ones."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from lgss_jax.video.media import Media, read_media

_LONGEST_CUT = 5  # TRECVID counts shorter transitions as cuts.
_TOLERANCE = 2


class Transition(NamedTuple):
    """`first_frame` to `last_frame` mix two shots. For a cut, both are the new shot's first frame."""

    kind: str
    first_frame: int
    last_frame: int
    confidence: float = 1.0

    @property
    def frames(self) -> int:
        return self.last_frame - self.first_frame + 1

    @property
    def next_shot(self) -> int:
        """Shots tile the video, so a gradual transition is divided at its middle."""
        return self.first_frame + self.frames // 2

    def later(self, frames: int) -> "Transition":
        return self._replace(first_frame=self.first_frame + frames, last_frame=self.last_frame + frames)


@dataclasses.dataclass(frozen=True, eq=False)
class Shots:
    """A video's transitions, and when each of its frames starts.

    `stamps` are the frames' own timestamps, for finding them again. `bars` are the shares of the height
    and of the width that each black bar takes. Where only a range was read, it begins at `first_frame`;
    `frame_times` and `stamps` still begin at the video's first frame.
    """

    video: str
    transitions: list[Transition]
    frame_times: Float[np.ndarray, " frame+1"]
    damaged_packets: int
    stamps: Float[np.ndarray, " frame"]
    bars: tuple[float, float]
    first_frame: int = 0

    @property
    def origin(self) -> float:
        """The first frame's timestamp."""
        return float(np.nan_to_num(self.stamps[0]))

    @functools.cached_property
    def media(self) -> Media:
        return read_media(Path(self.video), self.frame_times, self.origin)

    @property
    def spans(self) -> Int[np.ndarray, "shot 2"]:
        edges = np.array(
            [self.first_frame, *(t.next_shot for t in self.transitions), len(self.frame_times) - 1]
        )
        return np.stack([edges[:-1], edges[1:] - 1], axis=1)

    def as_record(self) -> dict[str, Any]:
        def interval(first: int, last: int) -> dict[str, Any]:
            return interval_record(first, last, self.frame_times[first], self.frame_times[last + 1])

        def transition(t: Transition) -> dict[str, Any]:
            extent = interval(t.first_frame, t.last_frame)
            if t.kind == "cut":
                extent["end"] = extent["start"]
            return {"kind": t.kind, **extent, "confidence": round(t.confidence, 3)}

        return {
            "video": self.video,
            "frames": len(self.frame_times) - 1,
            "damaged_packets": self.damaged_packets,
            "shots": [interval(first, last) for first, last in self.spans],
            "transitions": [transition(t) for t in self.transitions],
        }


def interval_record(first_frame: int, last_frame: int, start: float, end: float) -> dict[str, Any]:
    frames = {"first_frame": int(first_frame), "last_frame": int(last_frame)}
    return {**frames, "start": round(float(start), 6), "end": round(float(end), 6)}


def transitions_between(shots: Int[np.ndarray, "shot 2"]) -> list[Transition]:
    """The transitions of a shot list that leaves gradual ones as gaps."""
    return [
        Transition("gradual", int(last) + 1, int(first) - 1)
        if first > last + 1
        else Transition("cut", int(first), int(first))
        for last, first in zip(shots[:-1, 1], shots[1:, 0], strict=True)
    ]


def _matches(truth: Sequence[Transition], found: Sequence[Transition]) -> list[tuple[Transition, Transition]]:
    """The most pairs, one to one and in order, that overlap or miss by at most two frames."""
    pairs, index = [], 0
    for true in truth:
        while index < len(found) and found[index].last_frame < true.first_frame - _TOLERANCE:
            index += 1
        if index < len(found) and found[index].first_frame <= true.last_frame + _TOLERANCE:
            pairs.append((true, found[index]))
            index += 1
    return pairs


def _rates(hits: float, wanted: float, chosen: float) -> dict[str, float | None]:
    return {
        "recall": hits / wanted if wanted else None,
        "precision": hits / chosen if chosen else None,
        "f1": 2 * hits / (wanted + chosen) if wanted + chosen else None,
    }


def score_transitions(*videos: tuple[Sequence[Transition], Sequence[Transition]]) -> dict[str, Any]:
    """The CUHK paper's Table 1 over (true, detected) pairs of lists, one pair per video.

    "total" ignores the kind. Under "cuts" and "graduals" both sides must be of that class.
    "frame_accuracy" counts the frames of the matched graduals.
    """

    def tally(keep: Any) -> tuple[list[tuple[Transition, Transition]], int, int]:
        sides = [[[t for t in side if keep(t)] for side in video] for video in videos]
        pairs = [pair for truth, found in sides for pair in _matches(truth, found)]
        return pairs, sum(len(truth) for truth, _ in sides), sum(len(found) for _, found in sides)

    classes = {
        "total": tally(lambda t: True),
        "cuts": tally(lambda t: t.frames <= _LONGEST_CUT),
        "graduals": tally(lambda t: t.frames > _LONGEST_CUT),
    }
    result: dict[str, Any] = {
        name: {
            **_rates(len(pairs), wanted, chosen),
            "missed": wanted - len(pairs),
            "false": chosen - len(pairs),
        }
        for name, (pairs, wanted, chosen) in classes.items()
    }
    graduals = classes["graduals"][0]
    shared = sum(
        max(0, min(a.last_frame, b.last_frame) - max(a.first_frame, b.first_frame) + 1) for a, b in graduals
    )
    lengths = (sum(pair[side].frames for pair in graduals) for side in (0, 1))
    return {**result, "frame_accuracy": _rates(shared, *lengths)}


def score_shots(truth: Int[np.ndarray, "shot 2"], found: Shots) -> dict[str, Any]:
    """Scores one video against its true shots, which leave gradual transitions as gaps."""
    return score_transitions((transitions_between(truth), found.transitions))


def runs(flags: np.ndarray) -> list[tuple[int, int]]:
    """First and last index of each run of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [(int(first), int(end) - 1) for first, end in edges.reshape(-1, 2)]
