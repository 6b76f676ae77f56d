"""Where the examples' features are kept: on the devices if they fit, else on disk.

Both stores hold each shot once, and give the same batches.
"""

import concurrent.futures
import contextlib
import functools
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from lgss_jax.errors import InputError
from lgss_jax.film import Film
from lgss_jax.training import hosts
from lgss_jax.training.input.dataset import Dataset
from lgss_jax.training.input.windows import PADDING

Shots = Int[np.ndarray, "step part row shot"]
Fetch = Callable[[Shots], tuple[dict[str, Array], dict[str, Array]]]
"""Gives each modality's features and mask at the numbered shots, with rows spread over the devices."""
Column = TypeVar("Column", np.ndarray, Array)

BATCH_AXES = (None, None, "data")
_HOST_BUDGET = 2**29  # Past this, the page cache serves a CPU as well as its own copy would.
_SHARE_OF_DEVICE_MEMORY = 1 / 3


def _fits_on_device(size_in_bytes: int) -> bool:
    memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
    return size_in_bytes <= (_SHARE_OF_DEVICE_MEMORY * memory if memory else _HOST_BUDGET)


@contextlib.contextmanager
def open_store(dataset: Dataset, mode: str, scratch: Path) -> Iterator[Fetch]:
    """`mode` is `runtime.input`. Streaming keeps its files in `scratch` until the block ends."""
    fits = jax.process_count() == 1 and _fits_on_device(dataset.size_in_bytes)
    if mode == "device" or (mode == "auto" and fits):
        yield _device_store(dataset)
        return
    try:
        yield _DiskStore(dataset, scratch).fetch
    finally:
        if hosts.is_leader():
            shutil.rmtree(scratch, ignore_errors=True)


def _columns(film: Film, names: Sequence[str]) -> list[np.ndarray]:
    """An array per modality, then one of all their masks."""
    features = [np.ascontiguousarray(film.features[name], np.float32) for name in names]
    return [*features, np.stack([film.mask(name) for name in names], axis=1)]


def _empty_columns(dataset: Dataset, shots: tuple[int, ...]) -> list[np.ndarray]:
    features = [np.zeros(shots + shape, np.float32) for shape in dataset.shapes.values()]
    return [*features, np.zeros((*shots, len(features)), bool)]


def _named(names: Sequence[str], columns: Sequence[Column]) -> tuple[dict[str, Column], dict[str, Column]]:
    features, masks = columns[:-1], columns[-1]
    present = {name: masks[..., number] for number, name in enumerate(names)}
    return dict(zip(names, features, strict=True)), present


@functools.cache
def _compiled_gather() -> Callable[..., tuple[dict[str, Array], dict[str, Array]]]:
    def gather(names: tuple[str, ...], columns: list[Array], shots: Array) -> object:
        rows = jnp.where(shots == PADDING, len(columns[0]) - 1, shots)
        return _named(names, [column.at[rows].get(mode="promise_in_bounds") for column in columns])

    return jax.jit(gather, static_argnums=0, out_shardings=hosts.sharding(*BATCH_AXES))


def _device_store(dataset: Dataset) -> Fetch:
    names, first = tuple(dataset.shapes), 0
    shots = sum(len(cuts) + 1 for cuts in dataset.labels)
    table = _empty_columns(dataset, (shots + 1,))  # The last row stays empty, for padding.
    for example in dataset.examples:
        film = example.load()
        for column, rows in zip(table, _columns(film, names), strict=True):
            column[first : first + len(film)] = rows
        first += len(film)
    return functools.partial(_compiled_gather(), names, hosts.replicate(table))


class _DiskStore:
    """A flat file for each host and column. Each is written once, in order, by one host, and read by all.

    Hosts that wrote parts of one file could zero each other's on NFS, and would fail on a mounted bucket.
    """

    def __init__(self, dataset: Dataset, folder: Path) -> None:
        self._dataset, self._folder, self._names = dataset, folder, tuple(dataset.shapes)
        lengths = [len(cuts) + 1 for cuts in dataset.labels]
        # Each shot's host, as `hosts.share_out` deals the examples, and its row in that host's files.
        self._host = np.repeat(np.arange(len(lengths)) % jax.process_count(), lengths)
        self._row = np.zeros(len(self._host), int)
        for host in range(jax.process_count()):
            self._row[self._host == host] = np.arange((self._host == host).sum())
        hosts.on_leader(self._make_folder)
        hosts.share_out(self._write, range(len(lengths)))

    def _path(self, host: int, column: int) -> Path:
        return self._folder / f"host{host}-column{column}.bin"

    def _make_folder(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir()
        size = self._dataset.size_in_bytes
        if size > shutil.disk_usage(self._folder).free:
            raise InputError(
                f"{self._folder}: streaming needs {size / 1e9:.1f} GB free here for a copy of the features"
            )

    def _write(self, share: Sequence[int]) -> list[None]:
        with contextlib.ExitStack() as stack:
            paths = [self._path(jax.process_index(), column) for column in range(len(self._names) + 1)]
            files = [stack.enter_context(path.open("wb")) for path in paths]
            for index in share:
                for file, rows in zip(
                    files, _columns(self._dataset.examples[index].load(), self._names), strict=True
                ):
                    file.write(rows.data)
        return [None] * len(share)

    def _read(self, number: int, target: np.ndarray, shots: Shots) -> None:
        owners = np.where(shots == PADDING, PADDING, self._host[shots])
        for host in np.setdiff1d(owners, [PADDING]):
            # Mapped afresh each time, so that pages which were read do not stay resident.
            values = np.memmap(self._path(host, number), target.dtype, "r")
            table = values.reshape(-1, *target.shape[shots.ndim :])
            target[owners == host] = table[self._row[shots[owners == host]]]

    def fetch(self, shots: Shots) -> tuple[dict[str, Array], dict[str, Array]]:
        layout = hosts.sharding(*BATCH_AXES)
        slices = layout.addressable_devices_indices_map(shots.shape).values()
        own = np.concatenate([shots[index] for index in slices], axis=BATCH_AXES.index("data"))
        columns = _empty_columns(self._dataset, own.shape)
        with concurrent.futures.ThreadPoolExecutor() as pool:
            list(pool.map(functools.partial(self._read, shots=own), range(len(columns)), columns))
        to_devices = functools.partial(jax.make_array_from_process_local_data, layout)
        return jax.tree.map(to_devices, _named(self._names, columns))
