"""What MovieNet and users' own arrays share: labels and features by shot number, and lists of splits."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, Int

from lgss_jax.data.film_ref import split_named
from lgss_jax.errors import InputError
from lgss_jax.film import ASSUMED_FPS, MAX_SHOTS, UNKNOWN
from lgss_jax.support.text_rows import read_text

_ASSUMED_SHOT_SECONDS = 4  # About the mean in MovieNet.


def equal_shots(count: int, origin: str, fps: float = ASSUMED_FPS) -> Int[np.ndarray, "shot 2"]:
    """Shots for a film that has no shot list. With equal lengths, mIoU counts shots."""
    if count > MAX_SHOTS:
        raise InputError(f"{origin}: {count:,} shots is over the limit of {MAX_SHOTS:,}")
    length = max(1, round(_ASSUMED_SHOT_SECONDS * fps))
    firsts = length * np.arange(count)
    return np.stack([firsts, firsts + length - 1], axis=1)


def numbered(labels: Int[np.ndarray, " row"]) -> Int[np.ndarray, "row 2"]:
    """Labels of shots 0, 1, 2... as rows of shot and label."""
    return np.stack([np.arange(len(labels)), labels], axis=1)


def labels_by_shot(rows: Int[np.ndarray, "row 2"], shot_count: int, origin: str) -> Int[np.ndarray, " shot"]:
    """Each shot's label, from rows of shot and label. It is unknown for a shot that has no row."""
    shots, values = rows.T
    if not len(rows) and shot_count > 1:
        raise InputError(f"{origin}: holds no labels")
    if (beyond := shots[(shots < 0) | (shots >= shot_count)]).size:
        raise InputError(f"{origin}: labels shot {beyond[0]}, beyond the last of {shot_count} shots")
    if (odd := rows[np.abs(values) > 1]).size:
        raise InputError(f"{origin}: shot {odd[0, 0]} has label {odd[0, 1]}, not 0, 1 or -1")
    if (repeated := np.flatnonzero(np.bincount(shots) > 1)).size:
        raise InputError(f"{origin}: labels shot {repeated[0]} twice")
    labels = np.full(shot_count, UNKNOWN, np.int8)
    labels[shots] = values
    return labels


def stack_rows(
    rows: Mapping[int, Float[np.ndarray, "..."]], shot_count: int, shape: tuple[int, ...], origin: str
) -> tuple[Float[np.ndarray, "shot ..."], Bool[np.ndarray, " shot"]]:
    """A row of this `shape` per shot, with zeros where there is none, and which shots have one."""
    features = np.zeros((shot_count, *shape), np.float32)
    present = np.zeros(shot_count, bool)
    for shot, row in rows.items():
        if not 0 <= shot < shot_count:
            raise InputError(f"{origin}: shot {shot} lies beyond the last of {shot_count} shots")
        if row.shape != shape:
            raise InputError(f"{origin}: shot {shot} has width {row.shape}, but other shots have {shape}")
        features[shot] = row
        present[shot] = True
    return features, present


def read_split_file(path: Path) -> dict[str, list[str]]:
    """The films' names in each split, from JSON with lists under train, val and test."""
    text = read_text(path)
    problem = InputError(f"{path}: not JSON with lists under train, val and test")
    try:
        contents = json.loads(text)
    except ValueError as error:
        raise problem from error
    if not isinstance(contents, dict):
        raise problem
    splits: dict[str, list[str]] = {}
    for key, names in contents.items():
        if split := split_named(key):
            if not isinstance(names, list):
                raise problem
            splits.setdefault(split, []).extend(map(str, names))
    if not splits:
        raise problem
    return splits
