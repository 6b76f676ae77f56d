"""What a person decided about one film, and how that applies to its shots and scenes."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import numpy as np
from jaxtyping import Int

from lgss_jax.errors import InputError
from lgss_jax.film import UNKNOWN
from lgss_jax.scenes.decisions import Labels
from lgss_jax.shots.transitions import Transition

# Detectors place one hard cut up to this many frames apart, and one gradual transition up to half a second.
SAME_CUT_FRAMES = 2
SAME_TRANSITION_FRAMES = 12


@dataclasses.dataclass(frozen=True, eq=False)
class Corrections:
    """One labeller's decisions and titles, with the mended shots. A cut is the first frame after it.

    Attributes:
      labels: By cut: 1 for a boundary, 0 for the same scene, -1 for unsure.
      held: Cuts beside a merge, which are not labelled but may not become boundaries.
      pinned: The starts of named scenes, which are not labelled but stay boundaries.
      titles: By any frame of the scene that they name.
      added, removed: Cuts that were mended.
      labelled: The cuts that anyone has labelled. They stay, even if they are no longer detected.
      shots: The list that the person saw before mending, unless it was the detector's.
      source: Where all this was read from, for messages.
    """

    labels: Mapping[int, int] = dataclasses.field(default_factory=dict)
    held: frozenset[int] = frozenset()
    titles: Mapping[int, str] = dataclasses.field(default_factory=dict)
    added: frozenset[int] = frozenset()
    removed: frozenset[int] = frozenset()
    labelled: frozenset[int] = frozenset()
    shots: Int[np.ndarray, "shot 2"] | None = None
    source: str = "the labels"
    pinned: frozenset[int] = frozenset()

    @classmethod
    def stored(cls, store: Labels, video: str, labeller: str) -> Self:
        """A labeller's corrections in a labels file, for the video with this content id."""
        work, known = store.work(video), store.known_video(video)
        own = work.labels[labeller]
        return cls(
            labels={frame: label for frame, label in own.items() if frame not in work.removed},
            held=frozenset(frame for frame, merged in work.holds[labeller].items() if own.get(merged) == 0),
            pinned=frozenset(work.pins[labeller] - own.keys() - work.removed),
            titles=work.titles[labeller],
            added=frozenset(work.added),
            removed=frozenset(work.removed),
            labelled=frozenset(frame for labels in work.labels.values() for frame in labels) - work.removed,
            shots=known.shots if known else None,
            source=str(store.path),
        )

    def mend(
        self,
        shots: Int[np.ndarray, "shot 2"],
        *,
        detected: bool = True,
        transitions: Sequence[Transition] = (),
    ) -> Int[np.ndarray, "mended 2"]:
        """The shots as the person left them, within the frames that `shots` span.

        `detected` shots give way to the list that the person saw; a list that the user names does not.
        `transitions` are the detector's. One with a labelled cut in it is divided there, not at its middle.
        """
        if detected and self.shots is not None:
            shots = _overlaid(shots, self.shots)
        first, last = int(shots[0, 0]), int(shots[-1, 1])
        cuts = set(shots[1:, 0].tolist())
        kept = {frame for frame in self.labelled | self.added if first < frame <= last}
        # A labelled cut that is now found a frame or two away is still one cut.
        for lost in kept - cuts - self.added:
            cuts -= set(range(lost - SAME_CUT_FRAMES, lost + SAME_CUT_FRAMES + 1))
            cuts -= {t.next_shot for t in transitions if detected and t.first_frame <= lost <= t.last_frame}
        starts = [first, *sorted((cuts - self.removed) | kept)]

        # A list may leave out the frames of a transition, and that gap stays.
        end_before = dict(zip(shots[1:, 0].tolist(), shots[:-1, 1].tolist(), strict=True))
        ends = [end_before.get(start, start - 1) for start in starts[1:]] + [last]
        return np.stack([starts, np.maximum(starts, ends)], axis=1)

    def decided(self, shots: Int[np.ndarray, "shot 2"]) -> Int[np.ndarray, " cut"]:
        """For each cut, 1 if it must be a boundary, 0 if it must not, and -1 if the model chooses.

        Raises:
          InputError: A boundary lies inside a shot, which cannot happen to shots from `mend`.
        """
        decided = np.full(len(shots) - 1, UNKNOWN, np.int8)
        inside = {frame: label for frame, label in self.labels.items() if shots[0, 0] < frame <= shots[-1, 1]}

        # Shots that could not be mended, such as a feature file's, still have their false cuts.
        decided[np.isin(shots[1:, 0], list(self.removed))] = 0
        decided[np.isin(shots[1:, 0], list(self.held))] = 0
        cuts, distances = nearest_cuts(shots, [frame for frame, label in inside.items() if label == 0])
        decided[cuts[distances <= SAME_CUT_FRAMES]] = 0

        boundaries = [frame for frame, label in inside.items() if label == 1]
        cuts, distances = nearest_cuts(shots, boundaries)
        if (distances > SAME_TRANSITION_FRAMES).any():
            raise InputError(
                f"{self.source}: has a boundary at frame {boundaries[distances.argmax()]}, where the film "
                "has no cut. Give the video itself, or features that were extracted with the labelled shots"
            )
        decided[cuts] = 1

        # A boundary that is confirmed one shot from a named scene's start is where that scene really starts.
        confirmed = np.pad(decided == 1, 1)
        has_rival = confirmed[:-2] | confirmed[2:]
        decided[np.isin(shots[1:, 0], list(self.pinned)) & ~has_rival] = 1
        return decided

    def scene_titles(
        self, shots: Int[np.ndarray, "shot 2"], spans: Int[np.ndarray, "scene 2"]
    ) -> list[str | None]:
        """Each scene's title, given its first and last shot. Of merged scenes' titles, the first stays."""
        titles: list[str | None] = [None] * len(spans)
        starts = shots[spans[:, 0], 0]
        for frame, title in sorted(self.titles.items(), reverse=True):
            if starts[0] <= frame <= shots[-1, 1]:
                titles[np.searchsorted(starts, frame, "right") - 1] = title
        return titles


def nearest_cuts(
    shots: Int[np.ndarray, "shot 2"], frames: Iterable[int]
) -> tuple[Int[np.ndarray, " frame"], Int[np.ndarray, " frame"]]:
    """Each frame's nearest cut, and how many frames away it is. A cut spans the gap between its shots."""
    wanted = np.fromiter(frames, int)
    if len(shots) == 1:
        return np.zeros_like(wanted), np.full_like(wanted, np.iinfo(int).max)
    ends = shots[1:, 0]
    begins = np.minimum(shots[:-1, 1] + 1, ends)
    after = np.searchsorted(ends, wanted).clip(max=len(ends) - 1)
    candidates = np.stack([after, (after - 1).clip(min=0)])
    distances = np.maximum(begins[candidates] - wanted, wanted - ends[candidates]).clip(min=0)
    return np.where(distances[0] <= distances[1], *candidates), distances.min(axis=0)


def _overlaid(found: Int[np.ndarray, "shot 2"], seen: Int[np.ndarray, "seen 2"]) -> Int[np.ndarray, "both 2"]:
    """The `seen` shots where they reach, and `found` elsewhere, within the frames that `found` spans."""
    first, last = found[0, 0], found[-1, 1]
    before, after = found[found[:, 1] < seen[0, 0]], found[found[:, 0] > seen[-1, 1]]
    within = seen[(seen[:, 1] >= first) & (seen[:, 0] <= last)].clip(first, last)
    shots = np.concatenate([before, within, after])
    if not len(shots):
        return found
    shots[0, 0], shots[-1, 1] = first, last
    return shots
