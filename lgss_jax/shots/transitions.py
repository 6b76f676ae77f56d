"""Transitions, the shots between them, and how well detected ones match true ones."""

import bisect
import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from lgss_jax.shots.miniatures import Signatures
from lgss_jax.video.crop import UNCROPPED, Crop
from lgss_jax.video.media import Media, Source, read_media

_LONGEST_CUT = 5  # TRECVID counts shorter transitions as cuts.
_TOLERANCE = 2  # Frames by which two lists may differ about one transition.
_ROUNDING_SECONDS = 1e-3  # Matroska keeps times in milliseconds.

Record = dict[str, Any]
"""Plain JSON."""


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

    def inside(self, frames: range) -> "Transition":
        """Shortened to fit, at both ends, so that its shots still meet at the same frame."""
        if self.first_frame in frames and self.last_frame in frames:
            return self
        reach = min(self.next_shot - frames.start, frames.stop - self.next_shot)
        return self._replace(first_frame=self.next_shot - reach, last_frame=self.next_shot + reach - 1)


@dataclasses.dataclass(frozen=True, eq=False)
class Shots:
    """A video's transitions, and when each of its frames starts.

    `stamps` are the frames' own timestamps, for finding them again. `bars` are the shares of the height
    and of the width that each black bar takes. Where only a range was read, it begins at `first_frame`;
    `frame_times`, `stamps` and `signatures` still begin at the video's first frame, and the signatures before
    the range are zero. The bars and the signatures are those of the `crop`.
    """

    video: str
    transitions: list[Transition]
    frame_times: Float[np.ndarray, " frame+1"]
    damaged_packets: int
    stamps: Float[np.ndarray, " frame"]
    bars: tuple[float, float]
    signatures: Signatures
    first_frame: int = 0
    crop: Crop = UNCROPPED

    @property
    def origin(self) -> float:
        """The first frame's timestamp."""
        return float(np.nan_to_num(self.stamps[0]))

    @functools.cached_property
    def media(self) -> Media:
        """The file's rate, timecode, picture and sound, read from it on first use."""
        return read_media(Path(self.video), self.frame_times, self.origin)

    @property
    def spans(self) -> Int[np.ndarray, "shot 2"]:
        """Each shot's first and last frame."""
        edges = np.array(
            [self.first_frame, *(t.next_shot for t in self.transitions), len(self.frame_times) - 1]
        )
        return np.stack([edges[:-1], edges[1:] - 1], axis=1)

    def as_source(self) -> Source:
        """What the writers of clips and copies need to find the frames again."""
        return Source(Path(self.video), self.stamps, self.frame_times, self.origin, self.media)

    def with_spans(self, spans: Int[np.ndarray, "shot 2"]) -> "Shots":
        """The same video with other shots. A detected transition keeps its kind where one of them starts."""
        transitions = []
        for listed, start in zip(transitions_between(spans), spans[1:, 0].tolist(), strict=True):
            found = self._transition_near(start)
            if found and found.next_shot == start:
                transitions.append(found)
            elif listed.kind == "cut" and found and found.kind != "cut":
                reach = min(start - found.first_frame, found.last_frame + 1 - start)  # Centred on the cut.
                extent = (start - reach, start + reach - 1) if reach > 0 else (start, start)
                transitions.append(Transition(found.kind, *extent, found.confidence))
            else:
                transitions.append(listed._replace(kind=found.kind) if found else listed)
        return dataclasses.replace(self, transitions=transitions)

    def without_transitions(self, first: int, last: int) -> tuple[int, int]:
        """A range of frames without the gradual transitions at its ends. It may come out empty."""
        opening, closing = self._transition_near(first), self._transition_near(last + 1)
        if opening and opening.kind != "cut":
            first = max(first, opening.last_frame + 1)
        if closing and closing.kind != "cut":
            last = min(last, closing.first_frame - 1)
        return first, last

    def _transition_near(self, frame: int) -> Transition | None:
        """The nearest one that reaches to a cut before this frame."""
        after = bisect.bisect_left(self.transitions, frame, key=lambda t: t.next_shot)
        reaching = [
            t
            for t in self.transitions[max(after - 1, 0) : after + 1]
            if t.first_frame <= frame <= t.last_frame + 1
        ]
        return min(reaching, key=lambda t: abs(t.next_shot - frame), default=None)

    def as_record(self) -> Record:
        """What `lgss shots --json` prints."""

        def interval(first: int, last: int) -> Record:
            return interval_record(first, last, self.frame_times[first], self.frame_times[last + 1])

        def transition(t: Transition) -> Record:
            extent = interval(t.first_frame, t.last_frame)
            if t.kind == "cut":
                extent["end"] = extent["start"]
            return {"kind": t.kind, **extent, "confidence": round(t.confidence, 3)}

        return {
            "video": self.video,
            "frames": len(self.stamps) - self.first_frame,
            "damaged_packets": self.damaged_packets,
            "shots": [interval(first, last) for first, last in self.spans],
            "transitions": [transition(t) for t in self.transitions],
        }


def interval_record(first_frame: int, last_frame: int, start: float, end: float) -> Record:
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


def spaced(
    transitions: Sequence[Transition], frame_times: Float[np.ndarray, " frame+1"], least_seconds: float
) -> list[Transition]:
    """Those that leave no shot shorter than `least_seconds`. Of two that are too close, the surer stays."""
    edges, kept = [frame_times[0], frame_times[-1]], []
    for transition in sorted(transitions, key=lambda t: -t.confidence):
        time = frame_times[transition.next_shot]
        after = bisect.bisect_left(edges, time, 1, len(edges) - 1)
        if min(time - edges[after - 1], edges[after] - time) >= least_seconds - _ROUNDING_SECONDS:
            edges.insert(after, time)
            kept.append(transition)
    return sorted(kept, key=lambda t: t.first_frame)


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


def are_true(truth: Sequence[Transition], found: Sequence[Transition]) -> list[bool]:
    """For each that was found, whether it matches a true one. Of two that match one, the surer does."""
    unmatched, verdicts = list(truth), {}
    for one in sorted(found, key=lambda t: -t.confidence):
        near = [true for true in unmatched if _matches([true], [one])]
        verdicts[one] = bool(near)
        if near:
            unmatched.remove(min(near, key=lambda true: abs(true.next_shot - one.next_shot)))
    return [verdicts[one] for one in found]


def _rates(hits: float, wanted: float, chosen: float) -> dict[str, float | None]:
    return {
        "recall": hits / wanted if wanted else None,
        "precision": hits / chosen if chosen else None,
        "f1": 2 * hits / (wanted + chosen) if wanted + chosen else None,
    }


def score_transitions(*videos: tuple[Sequence[Transition], Sequence[Transition]]) -> Record:
    """The CUHK paper's Table 1 over (true, detected) pairs of lists, one pair per video.

    "total" ignores the kind. Under "cuts" and "graduals" both sides must be of that class.
    "frame_accuracy" counts the frames of the matched graduals.
    """
    classes: dict[str, Callable[[Transition], bool]] = {
        "total": lambda t: True,
        "cuts": lambda t: t.frames <= _LONGEST_CUT,
        "graduals": lambda t: t.frames > _LONGEST_CUT,
    }
    result: Record = {}
    matched: dict[str, list[tuple[Transition, Transition]]] = {name: [] for name in classes}
    for name, belongs in classes.items():
        wanted = chosen = 0
        for truth, found in videos:
            truth, found = list(filter(belongs, truth)), list(filter(belongs, found))
            matched[name] += _matches(truth, found)
            wanted, chosen = wanted + len(truth), chosen + len(found)
        hits = len(matched[name])
        result[name] = {**_rates(hits, wanted, chosen), "missed": wanted - hits, "false": chosen - hits}

    shared_frames = true_frames = found_frames = 0
    for true, detected in matched["graduals"]:
        overlap = min(true.last_frame, detected.last_frame) - max(true.first_frame, detected.first_frame) + 1
        shared_frames += max(overlap, 0)
        true_frames += true.frames
        found_frames += detected.frames
    return {**result, "frame_accuracy": _rates(shared_frames, true_frames, found_frames)}


def score_shots(truth: Int[np.ndarray, "shot 2"], found: Shots) -> Record:
    """Scores one video against its true shots, as `score_transitions` does.

    Args:
      truth: Each true shot's first and last frame. A gap is a gradual transition.
      found: From `detect_shots`.

    Returns:
      `recall`, `precision` and `f1` under each of "total", "cuts", "graduals" and "frame_accuracy".
    """
    return score_transitions((transitions_between(truth), found.transitions))


def runs(flags: Bool[np.ndarray, " n"]) -> list[tuple[int, int]]:
    """First and last index of each run of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [(int(first), int(end) - 1) for first, end in edges.reshape(-1, 2)]
