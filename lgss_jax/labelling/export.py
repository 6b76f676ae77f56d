"""One labeller's decisions as training data. Only reviewed cuts get a label."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np

from lgss_jax.data.splits import split_films
from lgss_jax.errors import InputError, local_path
from lgss_jax.features.cache import content_id
from lgss_jax.features.extraction import Footage
from lgss_jax.features.modalities import DEFAULT_NAMES, open_modalities
from lgss_jax.film import UNKNOWN, Film
from lgss_jax.metrics import required_labels
from lgss_jax.scenes import label_files
from lgss_jax.scenes.correction_files import no_decision_by
from lgss_jax.scenes.corrections import Corrections
from lgss_jax.scenes.decisions import Labels
from lgss_jax.shots.settings import ShotSettings
from lgss_jax.support.files import atomic_folder, refuse_existing, write_text

_MOVIENET_KEYFRAMES = 3
_SPLITS = ("train", "val", "test")


class Exported(TypedDict):
    """The feature file that was written, and how many of its cuts have each label."""

    video: str
    file: str
    masked: int
    continuing: int
    boundaries: int


def export_labels(
    video: str | Path,
    output: str | Path,
    labels: str | Path | None,
    labeller: str,
    modalities: Sequence[str] = DEFAULT_NAMES,
    *,
    crop: Sequence[float] | None = None,
    weights: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> Exported:
    """Writes OUTPUT/NAME.npz with the mended shots, and the same to OUTPUT/movienet in MovieNet's layout.

    Args:
      labels: The labels file. With None, the one that `review` would use.
      labeller: Whose labels to write. Cuts that they left unreviewed or unsure are masked.
      modalities, crop, weights: As for `extract`. By default the crop is the review's.

    Raises:
      InputError: The file exists already, or the labeller has labelled nothing in this video.
    """
    video, output = Path(video), local_path(output)
    path = output / f"{video.stem}.npz"
    refuse_existing(path, overwrite)
    labels = label_files.default_file(video) if labels is None else Path(labels)
    if not labels.is_file():
        raise InputError(
            f"{labels}: no such file. {label_files.unused_decisions(video) or '`lgss review` makes it'}"
        )
    store, content = Labels(labels), content_id(video)
    corrections = Corrections.stored(store, content, labeller)
    if not corrections.labels:
        raise InputError(no_decision_by(labeller, store.work(content).labellers, video, labels))

    chosen = open_modalities(modalities, weights)
    found = Footage(
        video,
        settings=ShotSettings.checked(crop=store.crop(content) if crop is None else crop),
        upcoming=chosen,
    )
    mended = corrections.mend(found.shots, transitions=found.detected.transitions)
    film = found.with_shots(mended).film(chosen)
    boundary = [corrections.labels.get(frame, UNKNOWN) for frame in film.shots[1:, 0].tolist()]
    film = film.replace(boundary=boundary)
    film.save(path, overwrite=overwrite)
    _add_to_movienet(film, output)
    return {
        "video": str(video),
        "file": str(path),
        "masked": boundary.count(UNKNOWN),
        "continuing": boundary.count(0),
        "boundaries": boundary.count(1),
    }


def _add_to_movienet(film: Film, output: Path) -> None:
    root = output / "movienet"
    # Masked cuts get no row: MovieNet's readers take -1 for a boundary.
    rows = (f"{shot:04d} {label}\n" for shot, label in enumerate(required_labels(film)) if label != UNKNOWN)
    write_text(root / f"label318/{film.name}.txt", "".join(rows))

    firsts, lengths = film.shots[:, :1], np.diff(film.shots)
    keyframes = firsts + lengths * np.arange(1, _MOVIENET_KEYFRAMES + 1) // (_MOVIENET_KEYFRAMES + 1)
    lines = (" ".join(map(str, row)) + "\n" for row in np.hstack([film.shots, keyframes]))
    write_text(root / f"shot_movie318/{film.name}.txt", "".join(lines))

    if "place" in film.features:
        with atomic_folder(root / "place_feat" / film.name) as folder:
            for shot, row in enumerate(film.features["place"]):
                np.save(folder / f"shot_{shot:04d}.npy", row)
    _write_splits(output, root)


def _write_splits(output: Path, root: Path) -> None:
    """Splits the films as training would split the feature files beside them."""
    names = sorted(path.stem for path in root.glob("label318/*.txt"))
    splits = {"train": names, "val": [], "test": []}
    if len(names) >= len(_SPLITS):
        splits = {
            split: [film.name for film in films if film.name in names]
            for split, films in split_films(output).items()
        }
    write_text(root / "meta/split318.json", json.dumps({**splits, "all": names}))
