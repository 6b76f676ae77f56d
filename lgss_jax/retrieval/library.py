"""An index in memory, as it stood when it was opened."""

import functools
import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Int8

from lgss_jax.errors import InputError
from lgss_jax.retrieval import descriptor
from lgss_jax.retrieval.index_file import SHOT, Store
from lgss_jax.retrieval.text import TextIndex
from lgss_jax.support.compilation import tuned_jit

_SAMPLE = 4096


# As a dot, or a tree of sums, XLA on the CPU would first widen the whole table to 32 bits: 45 times slower.
@functools.partial(tuned_jit, compiler_options={"xla_disable_hlo_passes": "tree_reduction_rewriter"})
def _scan(
    codes: Int8[Array, "shot width"], scales: Float[Array, " shot"], query: Int8[Array, " width"]
) -> Float[Array, " shot"]:
    return (codes.astype(jnp.int32) * query.astype(jnp.int32)).sum(axis=1) * scales


def _aligned_zeros(rows: int, width: int, dtype: Any) -> np.ndarray:
    """On a 64-byte boundary, which lets JAX use the memory without copying it."""
    size = rows * width * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(rows, width)


class Library:
    """All videos' shots end to end. Shots and scenes are numbered across the library."""

    def __init__(self, folder: str | Path, *, with_descriptors: bool = False) -> None:
        self.store = Store(folder)
        with self.store.reading() as database:
            videos = database.execute("SELECT * FROM videos ORDER BY id").fetchall()
            if not videos:
                raise InputError(f"{folder}: the index is empty; add videos with `lgss index`")
            self.paths, self.encoder = [video["path"] for video in videos], videos[0]["encoder"]
            self.revision = [(video["id"], video["path"]) for video in videos]
            self.shots = np.frombuffer(b"".join(video["shots"] for video in videos), SHOT)
            self.first_shots = np.cumsum([0] + [video["shot_count"] for video in videos])

            def blobs(kind: str, dtype: str) -> Iterator[np.ndarray]:
                query = "SELECT rows FROM vectors WHERE video = ? AND kind = ?"
                for video in videos:
                    yield np.frombuffer(database.execute(query, (video["id"], kind)).fetchone()[0], dtype)

            def read(kind: str, dtype: str) -> np.ndarray:
                table = None
                for blob, (first, end) in zip(blobs(kind, dtype), pairwise(self.first_shots), strict=True):
                    rows = blob.reshape(end - first, -1)
                    table = _aligned_zeros(len(self.shots), rows.shape[1], dtype) if table is None else table
                    table[first:end] = rows
                return np.asarray(table)

            self._codes = read("embedding", "i1")
            self.descriptors = (
                read("descriptor", "<f2") if with_descriptors else np.zeros((0, descriptor.WIDTH))
            )
            texts = [json.loads(video["texts"]) for video in videos]
            first_scenes = np.cumsum([0, *map(len, texts)])[:-1]
            words = [
                blob.reshape(-1, 2) + np.array([first, 0], np.uint32)
                for blob, first in zip(blobs("words", "<u4"), first_scenes, strict=True)
            ]
        self.texts = [text for own in texts for text in own]
        self.text_index = TextIndex(np.concatenate(words), len(self.texts))
        self.scene_of_shot = self.shots["scene"] + np.repeat(first_scenes, np.diff(self.first_shots))
        self.scene_starts = np.searchsorted(self.scene_of_shot, np.arange(len(self.texts) + 1))
        self._scales = np.ascontiguousarray(self.shots["scale"])
        self._on_device = jax.device_put((self._codes, self._scales))
        self.sample = np.unique(np.linspace(0, len(self.shots) - 1, _SAMPLE).astype(int))
        self.centre = self.embeddings(self.sample).mean(axis=0)
        self.usual = self.embeddings(self.sample[::8])

    def embeddings(self, shots: Int[np.ndarray, " row"]) -> Float[np.ndarray, "row width"]:
        return self._codes[shots] * self._scales[shots, None]

    def similarities(self, query: Float[np.ndarray, " width"]) -> Float[np.ndarray, " shot"]:
        """Every shot's product with the query, up to a factor, in 8-bit arithmetic."""
        rounded = np.round(query * (127 / (np.abs(query).max() + 1e-12))).astype(np.int8)
        return np.array(_scan(*self._on_device, rounded))

    @functools.cached_property
    def descriptor_scale(self) -> tuple[np.ndarray, np.ndarray]:
        sample = self.descriptors[self.sample].astype(np.float32)
        return sample.mean(axis=0), sample.std(axis=0) + 1e-4

    def video_of(self, shot: int) -> int:
        return int(np.searchsorted(self.first_shots, shot, "right")) - 1
