"""Listing and reading the arrays in .npy, .npz, HDF5, PyTorch and pickle files. None runs code."""

import functools
import math
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from lgss_jax.data.film_example import MAX_FEATURE_BYTES
from lgss_jax.errors import InputError
from lgss_jax.film import MAX_FILE_BYTES
from lgss_jax.support.pickles import load_pickle
from lgss_jax.support.progress import log

_HDF5_SUFFIXES = frozenset({".h5", ".hdf5", ".hdf"})
_PICKLE_SUFFIXES = frozenset({".pt", ".pth", ".pkl", ".pickle"})
ARRAY_SUFFIXES = frozenset({".npy", ".npz"}) | _HDF5_SUFFIXES | _PICKLE_SUFFIXES

Keys = tuple[str, ...]
"""The way to an array inside its file, through groups or dicts. Empty if the file is the array."""


class StoredArray(NamedTuple):
    keys: Keys
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[], np.ndarray]

    @property
    def holds_vectors(self) -> bool:
        """Whether each row is several floats. Labels, scores and frame numbers are not."""
        return self.dtype.kind not in "biu" and math.prod(self.shape[1:]) > 1


class ArrayFiles:
    """Pickles can only be read whole, so the ones in use stay in memory until `keep_only` drops them."""

    def __init__(self) -> None:
        self._loaded: dict[Path, dict[Keys, np.ndarray]] = {}

    def arrays_in(self, path: Path) -> list[StoredArray]:
        """The file's arrays of numbers. Raises InputError if it is damaged, or unsafe to load."""
        suffix = path.suffix.lower()
        if suffix == ".npy":
            header = read_npy(path, header_only=True)
            return [StoredArray((), header.shape, header.dtype, functools.partial(read_npy, path))]
        if suffix in _HDF5_SUFFIXES:
            return _hdf5_arrays(path)
        self.keep_only([path])
        return [
            StoredArray(keys, array.shape, array.dtype, functools.partial(self._read, path, keys))
            for keys, array in self._contents(path).items()
        ]

    def keep_only(self, paths: Collection[Path]) -> None:
        self._loaded = {path: arrays for path, arrays in self._loaded.items() if path in paths}

    def _read(self, path: Path, keys: Keys) -> np.ndarray:
        return self._contents(path)[keys]

    def _contents(self, path: Path) -> dict[Keys, np.ndarray]:
        if path not in self._loaded:
            contents = _read_npz(path) if path.suffix.lower() == ".npz" else load_pickle(path)
            self._loaded[path] = dict(_nested_arrays(contents, (), path))
        return self._loaded[path]


def read_npy(path: Path, header_only: bool = False) -> np.ndarray:
    """An array of numbers. With `header_only` it is mapped, so that its shape costs nothing."""
    try:
        array = np.load(path, mmap_mode="r" if header_only else None, allow_pickle=False)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: truncated, damaged or holds Python objects; save a plain array") from error
    if not isinstance(array, np.ndarray) or not _is_numeric(array.dtype):
        raise InputError(f"{path}: not an array of numbers")
    return array


def _is_numeric(dtype: np.dtype) -> bool:
    return dtype.kind in "biuf" or dtype.name == "bfloat16"


def _read_npz(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
                raise InputError(f"{path}: unpacks to over {MAX_FILE_BYTES >> 30} GB, the limit")
        with np.load(path, allow_pickle=False) as arrays:
            if "meta/version" in arrays:
                raise InputError(f"{path}: is already a feature file; train on its folder as it is")
            return dict(arrays)
    except InputError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: truncated, damaged or holds Python objects; save plain arrays") from error


def _nested_arrays(value: object, keys: Keys, path: Path) -> Iterator[tuple[Keys, np.ndarray]]:
    """The arrays in dicts of dicts. Vectors in a list, or in a dict by shot number, are one array."""
    if isinstance(value, Mapping) and _is_by_shot(value):
        by_shot = {int(shot): row for shot, row in value.items()}
        if missing := sorted(set(range(len(by_shot))) - by_shot.keys()):
            raise InputError(f"{describe(path, keys)}: has no shot {missing[0]}; shots count from 0")
        value = [by_shot[shot] for shot in range(len(by_shot))]
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _nested_arrays(inner, (*keys, str(key)), path)
        return
    try:
        array = np.asarray(value)
    except ValueError:
        log.warning("Leaving out %s: its rows differ in length.", describe(path, keys))
        return
    if _is_numeric(array.dtype):
        yield keys, array


def _is_by_shot(rows: Mapping[object, object]) -> bool:
    """Whether this is a vector per shot. Films may be numbered too, but each of theirs is a matrix."""
    if not rows or not all(str(key).isdecimal() for key in rows):
        return False
    vectors = [row for row in rows.values() if isinstance(row, np.ndarray) and row.dtype.kind not in "biu"]
    if len(vectors) < len(rows) or len({row.shape for row in vectors}) > 1:
        return False
    return vectors[0].squeeze().ndim == 1


def _hdf5_arrays(path: Path) -> list[StoredArray]:
    arrays = []

    def visit(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset) and item.shape is not None and _is_numeric(item.dtype):
            keys = tuple(name.split("/"))
            arrays.append(
                StoredArray(keys, item.shape, item.dtype, functools.partial(_read_hdf5, path, keys))
            )

    try:
        with h5py.File(path, "r", locking=False) as file:
            file.visititems(visit)
    except (OSError, RuntimeError) as error:
        raise InputError(f"{path}: truncated, damaged or not an HDF5 file") from error
    return arrays


def _read_hdf5(path: Path, keys: Keys) -> np.ndarray:
    try:
        with h5py.File(path, "r", locking=False) as file:
            dataset = file["/".join(keys)]
            # HDF5 would read any file that these name, and fill in zeros for one that has moved.
            if dataset.external or dataset.is_virtual:
                raise InputError(f"{describe(path, keys)}: keeps its values in other files; copy them in")
            if dataset.size * np.float32().itemsize > MAX_FEATURE_BYTES:
                raise InputError(f"{describe(path, keys)}: is over the 2 GB that a film may have")
            return np.asarray(dataset[()])
    except (OSError, RuntimeError) as error:
        raise InputError(f"{describe(path, keys)}: cannot be read ({error})") from error


def describe(path: Path, keys: Keys) -> str:
    """An array's place, for messages."""
    return f"{path} ({'/'.join(keys)})" if keys else str(path)
