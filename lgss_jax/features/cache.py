"""Results kept by a video's content, so that a moved or renamed file costs nothing the second time."""

import functools
import hashlib
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lgss_jax.support.cache import cache_folder
from lgss_jax.support.files import atomic_path
from lgss_jax.video.source import open_container

_VERSION = 1


def content_id(path: Path) -> str:
    open_container(path).close()  # Refuses what is not a video before reading all of it.
    status = path.stat()
    return _digest(path.resolve(), status.st_size, status.st_ctime_ns, status.st_mtime_ns)


@functools.lru_cache(64)
def _digest(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


class VideoCache:
    """Named arrays under a key. An entry is whole or absent, and a damaged one counts as absent."""

    def __init__(self, path: Path) -> None:
        self.content_id = content_id(path)
        self.folder = cache_folder() / f"videos-v{_VERSION}" / self.content_id

    def _path(self, key: tuple[Any, ...]) -> Path:
        return self.folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.npz"

    def get(self, *key: Any) -> dict[str, np.ndarray] | None:
        try:
            with np.load(self._path(key), allow_pickle=False) as arrays:
                return dict(arrays)
        except (FileNotFoundError, zipfile.BadZipFile, EOFError, ValueError):
            return None

    def put(self, arrays: Mapping[str, Any], *key: Any) -> None:
        with atomic_path(self._path(key)) as scratch:
            np.savez(scratch, **arrays)
