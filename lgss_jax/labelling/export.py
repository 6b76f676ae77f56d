"""One labeller's decisions as training data. Only reviewed cuts get a label."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lgss_jax.data.splits import split_films
from lgss_jax.errors import InputError
from lgss_jax.features.extraction import Footage, extract
from lgss_jax.features.modalities import DEFAULT_NAMES
from lgss_jax.film import UNKNOWN, Film
from lgss_jax.metrics import required_labels
from lgss_jax.scenes.corrections import Corrections
from lgss_jax.scenes.decisions import Labels
from lgss_jax.support.files import atomic_folder, refuse_existing, write_text


def export_labels(
    video: str | Path,
    output: str | Path,
    labels: str | Path,
    labeller: str,
    modalities: Sequence[str] = DEFAULT_NAMES,
    *,
    weights: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Writes OUTPUT/NAME.npz, and adds the film to OUTPUT/movienet in MovieNet's layout."""
    path = Path(output) / f"{Path(video).stem}.npz"
    refuse_existing(path, overwrite)
    if not Path(labels).is_file():
        raise InputError(f"{labels}: no such file; `lgss review` makes it")
    footage = Footage(video)
    corrections = Corrections.stored(Labels(labels), footage.cache.content_id, labeller)
    if not (decided := corrections.labels):
        raise InputError(f"{video}: {labels} has no decision by '{labeller}' on this video")
    film = extract(video, modalities, shots=corrections.mend(footage.shots), weights=weights)
    film = film.replace(boundary=[decided.get(frame, UNKNOWN) for frame in film.shots[1:, 0].tolist()])
    film.save(path, overwrite=overwrite)
    _add_to_movienet(film, Path(output))
    counts = np.bincount(required_labels(film) + 1, minlength=3).tolist()
    return {
        "video": str(video),
        "file": str(path),
        **dict(zip(("masked", "continuing", "boundaries"), counts, strict=True)),
    }


def _add_to_movienet(film: Film, output: Path) -> None:
    root = output / "movienet"
    # Masked cuts get no row: MovieNet's readers take -1 for a boundary.
    rows = (f"{shot:04d} {label}\n" for shot, label in enumerate(required_labels(film)) if label != UNKNOWN)
    write_text(root / f"label318/{film.name}.txt", "".join(rows))
    keyframes = film.shots[:, :1] + np.diff(film.shots) * np.arange(1, 4) // 4
    lines = (" ".join(map(str, row)) + "\n" for row in np.hstack([film.shots, keyframes]))
    write_text(root / f"shot_movie318/{film.name}.txt", "".join(lines))
    if "place" in film.features:
        with atomic_folder(root / "place_feat" / film.name) as folder:
            for shot, row in enumerate(film.features["place"]):
                np.save(folder / f"shot_{shot:04d}.npy", row)
    names = sorted(path.stem for path in root.glob("label318/*.txt"))
    splits = {"train": names, "val": [], "test": []}
    if len(names) >= 3:
        splits = {
            split: [film.name for film in films if film.name in names]
            for split, films in split_films(output).items()
        }
    write_text(root / "meta/split318.json", json.dumps({**splits, "all": names}))
