"""An index in memory, as it stood when it was opened."""

import functools
import json
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Int8

from lgss_jax.compilation import tuned_jit
from lgss_jax.errors import InputError
from lgss_jax.retrieval import descriptor
from lgss_jax.retrieval.store import SHOT, Store
from lgss_jax.retrieval.text import TextIndex

_SAMPLE = 4096


@tuned_jit
def _scan(
    codes: Int8[Array, "shot width"], scales: Float[Array, " shot"], query: Int8[Array, " width"]
) -> Float[Array, " shot"]:
    return jnp.dot(codes, query, preferred_element_type=jnp.int32) * scales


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

            def read(kind: str, dtype: str) -> np.ndarray:
                table = None
                for video, first in zip(videos, self.first_shots, strict=False):
                    query = "SELECT rows FROM vectors WHERE video = ? AND kind = ?"
                    rows = np.frombuffer(
                        database.execute(query, (video["id"], kind)).fetchone()[0], dtype
                    ).reshape(video["shot_count"], -1)
                    table = _aligned_zeros(len(self.shots), rows.shape[1], dtype) if table is None else table
                    table[first : first + len(rows)] = rows
                return np.asarray(table)

            self._codes = read("embedding", "i1")
            self.descriptors = (
                read("descriptor", "<f2") if with_descriptors else np.zeros((0, descriptor.WIDTH))
            )
        texts = [json.loads(video["texts"]) for video in videos]
        self.texts = [text for own in texts for text in own]
        first_scenes = np.cumsum([0, *map(len, texts)])[:-1]
        self.scene_of_shot = self.shots["scene"] + np.repeat(first_scenes, np.diff(self.first_shots))
        self.scene_starts = np.searchsorted(self.scene_of_shot, np.arange(len(self.texts) + 1))
        self._scales = np.ascontiguousarray(self.shots["scale"])
        self._on_device = jax.device_put((self._codes, self._scales))
        self.sample = np.unique(np.linspace(0, len(self.shots) - 1, _SAMPLE).astype(int))
        self.centre = self.embeddings(self.sample).mean(axis=0)

    def embeddings(self, shots: Int[np.ndarray, " row"]) -> Float[np.ndarray, "row width"]:
        return self._codes[shots] * self._scales[shots, None]

    def similarities(self, query: Float[np.ndarray, " width"]) -> Float[np.ndarray, " shot"]:
        """Every shot's product with the query, up to a factor, in 8-bit arithmetic."""
        rounded = np.round(query * (127 / (np.abs(query).max() + 1e-12))).astype(np.int8)
        return np.asarray(_scan(*self._on_device, rounded))

    @functools.cached_property
    def text_index(self) -> TextIndex:
        return TextIndex(self.texts)

    @functools.cached_property
    def descriptor_scale(self) -> tuple[np.ndarray, np.ndarray]:
        sample = self.descriptors[self.sample].astype(np.float32)
        return sample.mean(axis=0), sample.std(axis=0) + 1e-4

    def video_of(self, shot: int) -> int:
        return int(np.searchsorted(self.first_shots, shot, "right")) - 1
