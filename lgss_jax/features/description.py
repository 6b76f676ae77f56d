"""Describing a video's shots in batches. Each row is cached, so only shots not seen before cost anything."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from lgss_jax.features.cache import ArrayCache
from lgss_jax.features.modalities import Modality, Rows
from lgss_jax.features.shot_inputs import Request, read_inputs
from lgss_jax.shots.transitions import Shots
from lgss_jax.support.prefetch import prefetched
from lgss_jax.support.progress import progress_bar

# What the encoders take at once on an accelerator, and a multiple of what they take on a CPU.
BATCH_SHOTS, BATCH_CLIPS = 32, 16

Span = tuple[int, int]
"""A shot's first and last frame."""


class _KnownRows:
    """One modality's rows, by shot. Each batch is an entry of the cache, which no other modality shares."""

    def __init__(self, modality: Modality, cache: ArrayCache) -> None:
        self.modality, self._cache = modality, cache
        self.of_shot: dict[Span, np.ndarray | None] = {}
        for entry in cache.entries():
            for number, (first, last) in enumerate(entry["shots"].tolist()):
                self.of_shot[first, last] = entry.get(str(number))

    def add(self, shots: list[Span], rows: Rows | np.ndarray) -> None:
        self.of_shot.update(zip(shots, rows, strict=True))
        present = {str(number): row for number, row in enumerate(rows) if row is not None}
        self._cache.put({"shots": np.array(shots), **present}, shots)

    def unknown(self, shots: Sequence[Span]) -> list[int]:
        return [number for number, shot in enumerate(shots) if shot not in self.of_shot]


def describe_shots(
    path: Path,
    detected: Shots,
    shots: Int[np.ndarray, "shot 2"],
    modalities: Sequence[Modality],
    cache: ArrayCache,
) -> dict[str, Rows]:
    """Each modality's rows, by its name. `detected` is from the pass that found the video's frames."""
    # What changes the pictures, besides the file. The bars depend on the extent.
    pictures = (tuple(map(float, detected.bars)), detected.media.hdr, detected.crop)
    known = [_KnownRows(each, cache.within(each.name, each.encoder, pictures)) for each in modalities]
    spans = [(first, last) for first, last in shots.tolist()]
    if batches := _unknown_in_batches(spans, known):
        _describe_batches(path, detected, batches, known)
    return {rows.modality.name: [rows.of_shot[span] for span in spans] for rows in known}


def _unknown_in_batches(spans: list[Span], known: list[_KnownRows]) -> list[list[Span]]:
    unknown = sorted({spans[number] for rows in known for number in rows.unknown(spans)})
    size = BATCH_CLIPS if any(rows.modality.frames > 1 for rows in known) else BATCH_SHOTS
    return [unknown[start : start + size] for start in range(0, len(unknown), size)]


def _describe_batches(
    path: Path, detected: Shots, batches: list[list[Span]], known: list[_KnownRows]
) -> None:
    requests = [
        Request(np.array(batch), {rows.modality.frames for rows in known if rows.unknown(batch)})
        for batch in batches
    ]
    with (
        progress_bar(f"Describing the shots of {path.name}", len(batches)) as advance,
        contextlib.closing(read_inputs(path, detected, requests)) as reader,
        contextlib.closing(prefetched(reader, ahead=1)) as all_inputs,
    ):
        for batch, inputs in zip(batches, all_inputs, strict=True):
            for rows in known:
                if numbers := rows.unknown(batch):
                    given = [inputs[rows.modality.frames][number] for number in numbers]
                    rows.add([batch[number] for number in numbers], rows.modality.describe(given))
            advance()
