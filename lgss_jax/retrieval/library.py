"""An index in memory, as it stood when it was opened."""

import functools
from collections.abc import Mapping, Sequence
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Int8, Shaped
from numpy.typing import DTypeLike

from lgss_jax.errors import InputError
from lgss_jax.retrieval import descriptor
from lgss_jax.retrieval.index_file import IndexFile, Snapshot
from lgss_jax.retrieval.index_format import EXTRA_FRAME, parse_lines
from lgss_jax.retrieval.lines import LINE, WORD, Line, LineIndex
from lgss_jax.retrieval.names import VideoNames
from lgss_jax.retrieval.stories import StoryIndex
from lgss_jax.support.compilation import tuned_jit

_SAMPLE_SHOTS = 4096  # Enough to estimate the mean and the spread of scores.
_TYPICAL_STEP = 8  # Every so many of those are kept in floating point.
_ALIGNMENT = 64  # On such a boundary, JAX uses NumPy's memory without copying it.
_PARSED_VIDEOS = 256
_SCANNED_PARTS = 4


# As a dot, or a tree of sums, XLA on the CPU would first widen the whole table to 32 bits: 45 times slower.
@functools.partial(tuned_jit, compiler_options={"xla_disable_hlo_passes": "tree_reduction_rewriter"})
def _scan(
    codes: Int8[Array, "frame width"], scales: Float[Array, " frame"], query: Int8[Array, " width"]
) -> Float[Array, " frame"]:
    """Sums several parts of the table in one loop. A CPU does that in two thirds of the time."""
    products = [part.astype(jnp.int32) * query.astype(jnp.int32) for part in jnp.split(codes, _SCANNED_PARTS)]
    sums = jax.lax.reduce(products, [0] * _SCANNED_PARTS, functools.partial(jax.tree.map, jnp.add), [1])
    return jnp.concatenate(sums) * scales


class Library:
    """All videos' shots end to end. Shots, scenes and lines are numbered across the library.

    Attributes:
      first_shots: Each video's first shot, and then the number of shots.
      scene_starts: The same for each scene.
      sample: Evenly spaced shots, which stand for all.
      centre: Their mean embedding.
      typical: The embeddings of some of them.
    """

    def __init__(self, index: IndexFile, *, with_descriptors: bool = False) -> None:
        with index.reading() as snapshot:
            entries = snapshot.entries()
            if not entries:
                raise InputError(f"{index.folder}: the index is empty; add videos with `lgss index`")
            self.revision, self.encoder = snapshot.revision(), entries[0].encoder
            self.paths = [entry.path for entry in entries]
            self._read_shots(snapshot)
            self._read_embeddings(snapshot)
            self._read_speech(snapshot)
            self.descriptors = np.zeros((len(self.shots) if with_descriptors else 0, descriptor.WIDTH), "<f2")
            if with_descriptors:
                self._fill(self.descriptors, self.first_shots, snapshot, "descriptor")
        self.names = VideoNames.of(entries, index.folder)
        self.sample = np.unique(np.linspace(0, len(self.shots) - 1, _SAMPLE_SHOTS).astype(int))
        self.centre = self.embeddings(self.sample).mean(axis=0)
        self.typical = self.embeddings(self.sample[::_TYPICAL_STEP])
        self._parsed = functools.lru_cache(_PARSED_VIDEOS)(parse_lines)

    def _read_shots(self, snapshot: Snapshot) -> None:
        shots = [snapshot.shots(path) for path in self.paths]
        self.shots, self.first_shots = np.concatenate(shots), _firsts([len(own) for own in shots])
        first_scenes = _firsts([own["scene"][-1] + 1 for own in shots])
        self.scene_of_shot = self.shots["scene"] + np.repeat(first_scenes[:-1], np.diff(self.first_shots))
        self.scene_starts = np.searchsorted(self.scene_of_shot, np.arange(first_scenes[-1] + 1))

    def _read_embeddings(self, snapshot: Snapshot) -> None:
        """One table: every shot's middle frame, then the extra frames, and zeros to make equal parts."""
        blobs = [snapshot.vectors(path, "extra frames") for path in self.paths]
        extra, first_extra = _joined(blobs, EXTRA_FRAME, {"shot": self.first_shots})
        width = len(snapshot.vectors(self.paths[0], "embedding")) // self.first_shots[1]
        self._frame_count = len(self.shots) + len(extra)
        padding = -self._frame_count % _SCANNED_PARTS
        self._codes = _aligned_codes(self._frame_count + padding, width)
        self._fill(self._codes, self.first_shots, snapshot, "embedding")
        self._fill(self._codes, len(self.shots) + first_extra, snapshot, "extra embeddings")
        self._scales = np.concatenate([self.shots["scale"], extra["scale"], np.zeros(padding, np.float32)])
        self._long_shots, self._first_extra_frames = np.unique(extra["shot"], return_index=True)
        self._on_device = jax.device_put((self._codes, self._scales))

    def _read_speech(self, snapshot: Snapshot) -> None:
        speech = [snapshot.speech(path) for path in self.paths]
        self._lines_as_json = [own.lines for own in speech]
        shot_fields = {"first_shot": self.first_shots, "last_shot": self.first_shots}
        lines, self._first_lines = _joined([own.line_rows for own in speech], LINE, shot_fields)
        word_fields = {"shot": self.first_shots, "line": self._first_lines}
        words, _ = _joined([own.word_rows for own in speech], WORD, word_fields)
        self.line_index = LineIndex(lines, words)
        scenes = self.scene_of_shot[self.line_index.shot_of_word]
        self.story_index = StoryIndex(self.line_index.terms, scenes, len(self.scene_starts) - 1)

    def _fill(
        self,
        table: Shaped[np.ndarray, "row width"],
        firsts: Int[np.ndarray, " video+1"],
        snapshot: Snapshot,
        kind: str,
    ) -> None:
        """A video at a time, so that the table is never held twice."""
        for path, (first, end) in zip(self.paths, pairwise(firsts), strict=True):
            if end > first:
                table[first:end] = np.frombuffer(snapshot.vectors(path, kind), table.dtype).reshape(
                    end - first, -1
                )

    def embeddings(self, shots: Int[np.ndarray, " row"]) -> Float[np.ndarray, "row width"]:
        """Of the middle frames."""
        return self._codes[shots] * self._scales[shots, None]

    def similarities(self, query: Float[np.ndarray, " width"]) -> Float[np.ndarray, " shot"]:
        """Every shot's product with the query, up to a factor, in 8-bit arithmetic.

        With several frames, it is the mean of the middle one's and the best one's. The best alone would
        favour long shots, for having more tries.
        """
        rounded = np.round(query * (127 / (np.abs(query).max() + 1e-12))).astype(np.int8)
        of_frames = np.array(_scan(*self._on_device, rounded))[: self._frame_count]
        scores, extra = np.split(of_frames, [len(self.shots)])
        if len(extra):
            middle = scores[self._long_shots]
            best = np.maximum(middle, np.maximum.reduceat(extra, self._first_extra_frames))
            scores[self._long_shots] = (middle + best) / 2
        return scores

    @functools.cached_property
    def descriptor_scale(self) -> tuple[Float[np.ndarray, " 238"], Float[np.ndarray, " 238"]]:
        """The mean and the spread of each of the descriptor's numbers."""
        sample = self.descriptors[self.sample].astype(np.float32)
        return sample.mean(axis=0), sample.std(axis=0) + 1e-4

    def video_of(self, shot: int) -> int:
        return int(np.searchsorted(self.first_shots, shot, "right")) - 1

    def shots_of(self, video: int) -> range:
        return range(self.first_shots[video], self.first_shots[video + 1])

    def line(self, number: int) -> Line:
        video = int(np.searchsorted(self._first_lines, number, "right")) - 1
        return self._parsed(self._lines_as_json[video])[number - self._first_lines[video]]

    def lines_during(self, shots: range) -> list[Line]:
        """The lines that overlap these shots of one video."""
        video = self.video_of(shots.start)
        first = self._first_lines[video]
        rows = self.line_index.lines[first : self._first_lines[video + 1]]
        overlaps = (rows["first_shot"] < shots.stop) & (rows["last_shot"] >= shots.start)
        return [self.line(first + number) for number in np.flatnonzero(overlaps)]


def _firsts(counts: Sequence[int]) -> Int[np.ndarray, " video+1"]:
    return np.cumsum([0, *counts])


def _joined(
    blobs: Sequence[bytes], dtype: DTypeLike, offsets: Mapping[str, Int[np.ndarray, " video+1"]]
) -> tuple[Shaped[np.ndarray, " row"], Int[np.ndarray, " video+1"]]:
    """The videos' rows end to end, with some fields renumbered by `offsets`; and each video's first row."""
    rows = np.frombuffer(bytearray().join(blobs), dtype)
    counts = [len(blob) // rows.itemsize for blob in blobs]
    for field, firsts in offsets.items():
        rows[field] += np.repeat(firsts[:-1].astype(np.int32), counts)
    return rows, _firsts(counts)


def _aligned_codes(rows: int, width: int) -> Int8[np.ndarray, "row width"]:
    memory = np.zeros(rows * width + _ALIGNMENT, np.int8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + rows * width].reshape(rows, width)
