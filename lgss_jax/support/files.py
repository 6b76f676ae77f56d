"""Atomic writes, and checksums of what is stored."""

import contextlib
import json
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from lgss_jax.errors import InputError

if TYPE_CHECKING:  # `lgss --help` does without it.
    import numpy as np


def refuse_existing(path: Path | None, overwrite: bool) -> None:
    if path and path.exists() and not overwrite:
        raise InputError(f"{path}: already exists; pass --overwrite to replace it")


def _scratch_prefix(path: Path) -> str:
    """Hidden, and short however long the name is."""
    return f".{zlib.crc32(os.fsencode(path.name)):08x}-partial-"


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def remove_leftovers(path: Path) -> None:
    """Removes the scratch files of writes to `path` that were killed."""
    for leftover in path.parent.glob(f"{_scratch_prefix(path)}*"):
        _remove(leftover)


@contextlib.contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{_scratch_prefix(path)}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        if scratch.is_dir() and path.is_dir():
            shutil.rmtree(path)
        scratch.replace(path)
    except OSError as error:  # The user knows nothing of the scratch name.
        error.filename = str(error.filename or path).replace(scratch.name, path.name)
        raise
    finally:
        _remove(scratch)


@contextlib.contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yields an empty scratch folder that replaces the folder `path` only if the block ends well."""
    with atomic_path(path) as scratch:
        scratch.mkdir()
        yield scratch


def utf8(text: str) -> bytes:
    """Bytes of a file's name that were no text become question marks."""
    return text.encode(errors="replace")


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(utf8(text))


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def checksum(*arrays: "np.ndarray") -> int:
    total = 0
    for array in arrays:
        total = zlib.crc32(array.ravel(), total)  # type: ignore[arg-type]  # An array is a buffer.
    return total
