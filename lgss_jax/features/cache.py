"""Results kept by a video's content, so that a moved or renamed file costs nothing the second time."""

import functools
import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lgss_jax.support.cache import cache_folder
from lgss_jax.support.files import atomic_path
from lgss_jax.support.progress import log

_VERSION = 1
# The coarsest clock of a file system. A file written more recently could change and keep its times.
_CLOCK_STEP_SECONDS = 2


class ArrayCache:
    """Named arrays under a key, which is any values with a stable `repr`.

    An entry is whole or absent, and a damaged one counts as absent. What cannot be written, because the
    folder is full or read-only, is kept in memory for as long as this object lives.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._unwritten: dict[Path, dict[str, np.ndarray]] = {}

    def _path(self, key: tuple[object, ...]) -> Path:
        return self.folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.npz"

    def get(self, *key: object) -> dict[str, np.ndarray] | None:
        path = self._path(key)
        if path in self._unwritten:
            return dict(self._unwritten[path])
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                return _checked_arrays(archive)
        except Exception:  # Damage can raise nearly anything from the zip and array readers.
            return None

    def put(self, arrays: Mapping[str, ArrayLike], *key: object) -> None:
        path = self._path(key)
        entry = {name: np.asarray(array) for name, array in arrays.items()}
        try:
            with atomic_path(path) as scratch:
                np.savez(scratch, allow_pickle=False, checksum=_checksum(entry), **entry)
            self._unwritten.pop(path, None)
        except OSError as error:
            self._unwritten[path] = entry
            _warn_once(cache_folder(), error.strerror or "cannot be written")


def _checksum(arrays: Mapping[str, np.ndarray]) -> str:
    """Zip's own checksums miss a damaged list of members, and a header that shortens an array."""
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def _checked_arrays(archive: Mapping[str, np.ndarray]) -> dict[str, np.ndarray] | None:
    arrays = dict(archive)
    stated = str(arrays.pop("checksum", ""))
    return arrays if stated == _checksum(arrays) else None


@functools.cache
def _warn_once(folder: Path, cause: str) -> None:
    log.warning("%s: %s, so results are not kept for the next run. LGSS_CACHE names another", folder, cause)


def file_stamp(path: Path) -> tuple[str, int, int, int, int]:
    """Changes whenever the file does."""
    status = path.stat()
    return str(path.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def remembered_digest(purpose: str, files: Sequence[Path], compute: Callable[[], str]) -> str:
    """The result of `compute`, which reads large `files`. It runs again only after one has changed."""
    cache = ArrayCache(cache_folder() / f"digests-v{_VERSION}")
    stamps = [file_stamp(file) for file in files]
    if saved := cache.get(purpose, stamps):
        return str(saved["digest"])
    age = time.time() - max(file.stat().st_ctime for file in files)
    digest = compute()
    if age > _CLOCK_STEP_SECONDS:
        cache.put({"digest": digest}, purpose, stamps)
    return digest


def content_id(path: Path) -> str:
    """A hash of a video file. Raises InputError, before reading all of it, if it is no video."""
    from lgss_jax.video.container import open_container  # Only videos need PyAV.

    def digest() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]

    open_container(path).close()
    return remembered_digest("video", [path], digest)


class VideoCache(ArrayCache):
    """What was computed from one video."""

    def __init__(self, path: Path) -> None:
        self.content_id = content_id(path)
        super().__init__(cache_folder() / f"videos-v{_VERSION}" / self.content_id)
