"""Results kept by a video's content, so that a moved or renamed file costs nothing the second time."""

import contextlib
import functools
import hashlib
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lgss_jax.support.cache import cache_folder
from lgss_jax.support.files import atomic_path
from lgss_jax.support.progress import log

_VERSION = 1
# The coarsest clock of a file system. A file written more recently could change and keep its times.
_CLOCK_STEP_SECONDS = 2

Entry = dict[str, np.ndarray]


class ArrayCache:
    """Named arrays under a key, which is any values with a stable `repr`.

    An entry is whole or absent, and a damaged one counts as absent. What cannot be written, because the
    folder is full or read-only, is kept in memory for as long as this object lives.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._unwritten: dict[Path, Entry] = {}
        self._parts: dict[str, ArrayCache] = {}

    def _path(self, key: tuple[object, ...]) -> Path:
        return self.folder / f"{_name_for(key)}.npz"

    def within(self, *key: object) -> "ArrayCache":
        """A cache of its own, in a subfolder."""
        if (name := _name_for(key)) not in self._parts:
            self._parts[name] = ArrayCache(self.folder / name)
        return self._parts[name]

    def get(self, *key: object) -> Entry | None:
        path = self._path(key)
        return dict(self._unwritten[path]) if path in self._unwritten else _read(path)

    def entries(self) -> list[Entry]:
        paths = []
        with contextlib.suppress(OSError):
            paths = sorted(self.folder.glob("[!.]*.npz"))  # Hidden files are still being written.
        return [entry for entry in map(_read, paths) if entry is not None] + list(self._unwritten.values())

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


def _name_for(key: tuple[object, ...]) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:32]


def _checksum(arrays: Entry) -> str:
    """Zip's own checksums miss a damaged list of members, and a header that shortens an array."""
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def _read(path: Path) -> Entry | None:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            entry = dict(archive)
    except Exception:  # Damage can raise nearly anything from the zip and array readers.
        return None
    stated = str(entry.pop("checksum", ""))
    return entry if stated == _checksum(entry) else None


@functools.cache
def _warn_once(folder: Path, cause: str) -> None:
    log.warning("%s: %s, so results are not kept for the next run. LGSS_CACHE names another", folder, cause)


def file_stamp(path: Path) -> tuple[str, int, int, int, int]:
    """Changes whenever the file does."""
    status = path.stat()
    return str(path.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@functools.cache
def _digests(folder: Path) -> ArrayCache:
    return ArrayCache(folder / f"digests-v{_VERSION}")


def file_digest(path: Path) -> str:
    """SHA-256. The file is read again only after it has changed."""
    cache, stamp = _digests(cache_folder()), file_stamp(path)
    if saved := cache.get(stamp):
        return str(saved["digest"])
    status = path.stat()
    age = time.time() - max(status.st_mtime, status.st_ctime)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if age > _CLOCK_STEP_SECONDS:
        cache.put({"digest": digest}, stamp)
    return digest


def content_id(path: Path) -> str:
    """A hash of a video file. Raises InputError, before reading all of it, if it is no video."""
    from lgss_jax.video.container import open_container  # Only videos need PyAV.

    open_container(path).close()
    return file_digest(path)[:32]


class VideoCache(ArrayCache):
    """What was computed from one video."""

    def __init__(self, path: Path) -> None:
        self.content_id = content_id(path)
        super().__init__(cache_folder() / f"videos-v{_VERSION}" / self.content_id)
