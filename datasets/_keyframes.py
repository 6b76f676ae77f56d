"""Features from MovieNet's keyframes. Each block of shots is cached, so a rerun resumes."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from lgss_jax.errors import InputError
from lgss_jax.features.cache import ArrayCache
from lgss_jax.features.encoders.pixels import open_picture
from lgss_jax.features.modalities import PICTURE_NAMES, Modality, open_modalities
from lgss_jax.support.cache import cache_folder
from lgss_jax.support.prefetch import prefetched

from ._movienet_features import ShotRows
from ._movienet_files import KEYFRAME_NAME, has_keyframes

_BLOCK_SHOTS = 64  # Three pictures each fill six accelerator batches, and take 60 MB at 240p.

Block = dict[int, list[Path]]
"""The keyframes of some shots, by shot number."""


class Keyframes:
    """A `FeatureSource` that describes FILM/shot_0003_img_K.jpg and averages over K, as BaSSL does."""

    def __init__(self, folder: Path, modalities: Sequence[str], weights: Mapping[str, str] | None) -> None:
        self._folder = folder
        chosen = open_modalities(modalities or PICTURE_NAMES, weights)
        if unfit := [modality.name for modality in chosen if modality.frames != 1]:
            raise InputError(f"{folder}: '{unfit[0]}' cannot be made from keyframes")
        self._modalities = {modality.name: modality for modality in chosen}

    @property
    def encoders(self) -> dict[str, str]:
        return {name: modality.encoder for name, modality in self._modalities.items()}

    def has(self, film: str) -> bool:
        return has_keyframes(self._folder / film)

    def shape(self, modality: str) -> tuple[int, ...]:
        return self._modalities[modality].shape

    def origin(self, modality: str, film: str) -> str:
        return str(self._folder / film)

    def read(self, film: str) -> dict[str, ShotRows]:
        cache = ArrayCache(cache_folder() / "keyframes-v1")  # One a film: it holds what it cannot write.
        rows: dict[str, ShotRows] = {name: {} for name in self._modalities}
        pending = []  # Blocks, with what identifies their files and the modalities that are not cached.
        for block in _blocks(self._folder / film):
            files = _identity(block)
            missing = []
            for name, modality in self._modalities.items():
                cached = cache.get(name, modality.encoder, files)
                if cached is None:
                    missing.append(modality)
                else:
                    rows[name] |= {int(shot): row for shot, row in cached.items()}
            if missing:
                pending.append((block, files, missing))

        decoded = prefetched((_open_pictures(block) for block, _, _ in pending), ahead=1)
        with contextlib.closing(decoded):
            for (_, files, missing), pictures in zip(pending, decoded, strict=True):
                for modality in missing:
                    described = _mean_rows(modality, pictures)
                    arrays = {str(shot): row for shot, row in described.items()}
                    cache.put(arrays, modality.name, modality.encoder, files)
                    rows[modality.name] |= described
        return rows


def _blocks(folder: Path) -> Iterator[Block]:
    by_shot: Block = {}
    for path in sorted(folder.iterdir()):
        if match := KEYFRAME_NAME.fullmatch(path.name):
            by_shot.setdefault(int(match[1]), []).append(path)
    for _, shots in itertools.groupby(sorted(by_shot), key=lambda shot: shot // _BLOCK_SHOTS):
        yield {shot: by_shot[shot] for shot in shots}


def _identity(block: Block) -> tuple[Path, list[tuple[str, int, int]]]:
    """Changes if a file does. A digest of the contents would read 160 GB again on each resumption."""
    paths = list(itertools.chain(*block.values()))
    files = []
    for path in paths:
        status = path.stat()
        files.append((path.name, status.st_size, status.st_mtime_ns))
    return paths[0].parent.resolve(), files


def _open_pictures(block: Block) -> dict[int, list[Image.Image]]:
    return {shot: [open_picture(path) for path in paths] for shot, paths in block.items()}


def _mean_rows(modality: Modality, pictures: Mapping[int, Sequence[Image.Image]]) -> ShotRows:
    """Each shot's mean over the keyframes that give a row. Cast gives none where nobody is seen."""
    described = iter(modality.describe([[picture] for own in pictures.values() for picture in own]))
    means = {}
    for shot, own in pictures.items():
        rows = [row for row in itertools.islice(described, len(own)) if row is not None]
        if rows:
            means[shot] = np.asarray(rows, np.float32).mean(axis=0)
    return means
