"""Where the training films' features are kept: on the devices if they fit, else on disk.

Both stores hold each shot once, and give the same batches.
"""

import concurrent.futures
import contextlib
import math
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Int

from lgss_jax.errors import InputError
from lgss_jax.film import Film
from lgss_jax.training import hosts
from lgss_jax.training.input.dataset import Dataset
from lgss_jax.training.input.windows import PADDING

Fetch = Callable[[Int[np.ndarray, "step part row shot"]], tuple[dict[str, Any], dict[str, Any]]]
"""Gives each modality's features and mask at the numbered shots, with rows spread over the devices."""

BATCH_AXES = (None, None, "data")
_HOST_BUDGET = 2**29  # Past this, the page cache serves a CPU as well as its own copy would.


def fits_on_device(size_in_bytes: int) -> bool:
    memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
    return size_in_bytes <= (memory // 3 if memory else _HOST_BUDGET)


@contextlib.contextmanager
def open_store(dataset: Dataset, mode: str, scratch: Path) -> Iterator[Fetch]:
    fits = jax.process_count() == 1 and fits_on_device(dataset.size_in_bytes)
    if mode == "device" or (mode == "auto" and fits):
        yield _device_store(dataset)
        return
    try:
        yield _disk_store(dataset, scratch)
    finally:
        if hosts.is_leader():
            shutil.rmtree(scratch, ignore_errors=True)


def _first_shots(dataset: Dataset) -> Int[np.ndarray, " film+1"]:
    return np.cumsum([0] + [len(cuts) + 1 for cuts in dataset.labels])


def _columns(film: Film) -> list[np.ndarray]:
    features = [np.ascontiguousarray(rows, np.float32) for rows in film.features.values()]
    return [*features, np.stack([film.mask(name) for name in film.features], axis=1)]


def _empty_columns(dataset: Dataset, shots: tuple[int, ...]) -> list[np.ndarray]:
    features = [np.zeros(shots + shape, np.float32) for shape in dataset.schema.shapes.values()]
    return [*features, np.zeros((*shots, len(features)), bool)]


def _named(dataset: Dataset, columns: Sequence[Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    names = list(dataset.schema.shapes)
    return dict(zip(names, columns, strict=False)), {
        name: columns[-1][..., i] for i, name in enumerate(names)
    }


def _device_store(dataset: Dataset) -> Fetch:
    firsts = _first_shots(dataset)
    table = _empty_columns(dataset, (firsts[-1] + 1,))  # The last row stays empty, for padding.
    for first, load in zip(firsts, dataset.examples, strict=False):
        for column, rows in zip(table, _columns(load()), strict=True):
            column[first : first + len(rows)] = rows
    resident = hosts.replicate(table)

    def gather(columns: list[jax.Array], shots: jax.Array) -> Any:
        rows = jnp.where(shots == PADDING, len(columns[0]) - 1, shots)
        return _named(dataset, [column.at[rows].get(mode="promise_in_bounds") for column in columns])

    compiled = jax.jit(gather, out_shardings=hosts.sharding(*BATCH_AXES))
    return lambda shots: compiled(resident, shots)


def _disk_store(dataset: Dataset, folder: Path) -> Fetch:
    """Copies the films to flat files, from which a window is one read per modality."""
    firsts, films = _first_shots(dataset), dataset.examples
    paths = [folder / f"{index}.bin" for index in range(len(dataset.schema.shapes) + 1)]

    def create() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        if (size := dataset.size_in_bytes) > shutil.disk_usage(folder).free:
            raise InputError(
                f"{folder}: streaming needs {size / 1e9:.1f} GB free here for a copy of the features"
            )
        for path in paths:
            path.touch()

    def write(share: Sequence[int]) -> Iterator[None]:
        for index in share:
            for path, rows in zip(paths, _columns(films[index]()), strict=True):
                with path.open("r+b") as file:
                    file.seek(int(firsts[index]) * rows[0].nbytes)
                    file.write(rows.data)
            yield None

    hosts.on_leader(create)
    hosts.share_out(write, range(len(films)))
    layout = hosts.sharding(*BATCH_AXES)

    def read(path: Path, column: np.ndarray, windows: np.ndarray) -> None:
        with path.open("rb", buffering=0) as file:
            for target, shots in zip(
                column.reshape(len(windows), windows.shape[1], -1), windows, strict=True
            ):
                if shots[0] != PADDING:
                    count = shots[-1] - shots[0] + 1
                    os.preadv(file.fileno(), [target[:count].data], int(shots[0]) * target[0].nbytes)
                    if count < len(shots):
                        target[:] = target[shots - shots[0]]

    def fetch(shots: np.ndarray) -> Any:
        slices = layout.addressable_devices_indices_map(shots.shape).values()
        own = np.concatenate([shots[index] for index in slices], axis=2)
        columns = _empty_columns(dataset, own.shape)
        windows = own.reshape(math.prod(own.shape[:-1]), -1)
        with concurrent.futures.ThreadPoolExecutor() as pool:
            list(pool.map(read, paths, columns, [windows] * len(paths)))
        return jax.tree.map(
            lambda x: jax.make_array_from_process_local_data(layout, x), _named(dataset, columns)
        )

    return fetch
