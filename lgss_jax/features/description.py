"""Describing a video's shots in batches. Each row is cached, so only shots not seen before cost anything."""

import concurrent.futures
import contextlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from lgss_jax.features.cache import ArrayCache
from lgss_jax.features.modalities import Modality, Rows
from lgss_jax.features.shot_inputs import Inputs, Need, Span, read_inputs
from lgss_jax.shots.transitions import Shots
from lgss_jax.support.prefetch import prefetched
from lgss_jax.support.progress import progress_bar

# What the encoders take at once on an accelerator, and a multiple of what they take on a CPU.
BATCH_SHOTS, BATCH_CLIPS = 32, 16


class _KnownRows:
    """One modality's rows, by shot. Each batch is an entry of the cache, which no other modality shares."""

    def __init__(self, modality: Modality, detected: Shots, cache: ArrayCache) -> None:
        # What changes the pictures, besides the file. The bars depend on the extent.
        pictures = (tuple(map(float, detected.bars)), detected.media.hdr, detected.crop)
        self._cache = cache.within(modality.name, modality.encoder, pictures)
        self.modality, self._frame_times = modality, detected.frame_times
        self.of_shot: dict[Span, np.ndarray | None] = {}
        for entry in self._cache.entries():
            for number, (first, last) in enumerate(entry["shots"].tolist()):
                self.of_shot[first, last] = entry.get(str(number))

    def add(self, batch: Sequence[Span], inputs: Inputs) -> None:
        """Describes those of the shots that have no row yet."""
        if not (needs := self.needs(batch)):
            return
        shots, rows = [need.shot for need in needs], self.modality.describe([inputs[need] for need in needs])
        self.of_shot.update(zip(shots, rows, strict=True))
        present = {str(number): row for number, row in enumerate(rows) if row is not None}
        self._cache.put({"shots": np.array(shots), **present}, shots)

    def needs(self, shots: Sequence[Span]) -> list[Need]:
        """What it takes to describe those of the shots that have no row yet."""
        times = self._frame_times
        return [
            Need((first, last), self.modality.frames_for(times[last + 1] - times[first]))
            for first, last in shots
            if (first, last) not in self.of_shot
        ]


def describe_shots(
    path: Path,
    detected: Shots,
    shots: Int[np.ndarray, "shot 2"],
    modalities: Sequence[Modality],
    cache: ArrayCache,
) -> dict[str, Rows]:
    """Each modality's rows, by its name. `detected` is from the pass that found the video's frames."""
    known = [_KnownRows(modality, detected, cache) for modality in modalities]
    spans = [(first, last) for first, last in shots.tolist()]
    if batches := _unknown_in_batches(spans, known):
        _describe_batches(path, detected, batches, known)
    return {rows.modality.name: [rows.of_shot[span] for span in spans] for rows in known}


def _unknown_in_batches(spans: list[Span], known: list[_KnownRows]) -> list[list[Span]]:
    unknown = sorted({need.shot for rows in known for need in rows.needs(spans)})
    size = BATCH_CLIPS if any(rows.modality.frames > 1 for rows in known) else BATCH_SHOTS
    return [unknown[start : start + size] for start in range(0, len(unknown), size)]


def _describe_batches(
    path: Path, detected: Shots, batches: list[list[Span]], known: list[_KnownRows]
) -> None:
    requests = [{need for rows in known for need in rows.needs(batch)} for batch in batches]
    # What needs no network runs on one core, so it is done beside the networks and not after them.
    encoded = [rows for rows in known if rows.modality.warm_up]
    plain = [rows for rows in known if rows not in encoded]
    with (
        progress_bar(f"Describing the shots of {path.name}", len(batches)) as advance,
        contextlib.closing(read_inputs(path, detected, requests)) as reader,
        contextlib.closing(prefetched(reader, ahead=1)) as all_inputs,
        concurrent.futures.ThreadPoolExecutor(1) as worker,
    ):
        for batch, inputs in zip(batches, all_inputs, strict=True):
            aside = [worker.submit(rows.add, batch, inputs) for rows in plain]
            for rows in encoded:
                rows.add(batch, inputs)
            for task in aside:
                task.result()
            advance()
