"""Reading a film's corrections from the review page's labels file, or from a labelled feature file."""

import getpass
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from lgss_jax.errors import InputError
from lgss_jax.features.cache import content_id
from lgss_jax.film import UNKNOWN, Film
from lgss_jax.scenes.corrections import SAME_CUT_FRAMES, Corrections, nearest_cuts
from lgss_jax.scenes.decisions import Labels
from lgss_jax.scenes.label_files import unused_decisions
from lgss_jax.support.progress import log

# Two lists are of one film if this share of the cuts agree. Those of two films share about one in twenty.
_SAME_FILM_SHARE = 0.5
_SQLITE_HEADER = b"SQLite format 3"


def read_corrections(
    labels: str | Path | Film,
    source: str | Path | Film,
    shots: Int[np.ndarray, "shot 2"],
    labeller: str | None = None,
) -> Corrections:
    """What a person decided about a video or a film. With a warning, nothing if there is nothing.

    Args:
      labels: The review page's labels file, or a feature file or `Film` with `boundary`.
      source: The video's path, or the film.
      shots: Its shots before any mending.
      labeller: Whose decisions to take from a labels file. By default the only labeller's, else the user's.

    Raises:
      InputError: The file is missing or damaged, is of another film, or holds nothing by `labeller`;
        or there are several labellers and no way to choose.
    """
    name = source.source if isinstance(source, Film) else str(source)
    if isinstance(labels, Film):
        return _from_film(labels, name, shots)
    path = Path(labels)
    if not path.is_file():
        elsewhere = None if isinstance(source, Film) else unused_decisions(source)
        raise InputError(f"{path}: no such file. {elsewhere or '`lgss review` makes it'}")
    if path.suffix.lower() == ".npz" or zipfile.is_zipfile(path):
        return _from_film(Film.load(path), name, shots)
    if not path.stat().st_size:
        raise InputError(f"{path}: the file is empty")
    if not _is_database(path):
        raise InputError(f"{path}: is neither a labels file of `lgss review` nor a feature file")

    store = Labels(path)
    video = _video_of(store, source) if isinstance(source, Film) else content_id(Path(source))
    labellers = store.work(video).labellers if video else []
    if not video or not labellers:
        log.warning("%s: %s has no decisions on it, so the scenes are the model's", name, path)
        if not isinstance(source, Film) and (elsewhere := unused_decisions(source, path)):
            log.warning("%s", elsewhere)
        return Corrections(source=str(path))
    if labeller is None:
        labeller = labellers[0] if len(labellers) == 1 else getpass.getuser()
    if labeller not in labellers:
        raise InputError(no_decision_by(labeller, labellers, name, path))
    return Corrections.stored(store, video, labeller)


def reviewed_crop(labels: Path, video: Path) -> Sequence[float] | None:
    """The crop that a labels file keeps for a video. Other files keep none."""
    return Labels(labels).crop(content_id(video)) if labels.is_file() and _is_database(labels) else None


def _is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER


def no_decision_by(labeller: str, labellers: Sequence[str], video: str | Path, labels: Path) -> str:
    """A message that offers the other `labellers`, who have worked on the video."""
    message = f"{video}: {labels} has no decision by '{labeller}' on this video"
    others = ", ".join(name for name in labellers if name != labeller)
    return f"{message}; choose with --labeller among: {others}" if others else message


def _from_film(labelled: Film, name: str, shots: Int[np.ndarray, "shot 2"]) -> Corrections:
    if labelled.boundary is None:
        raise labelled.error("no 'boundary' labels")
    cuts = labelled.shots[1:, 0]
    same_length = abs(labelled.shots[-1, 1] - shots[-1, 1]) <= SAME_CUT_FRAMES
    if not same_length and not _fit(cuts[(cuts > shots[0, 0]) & (cuts <= shots[-1, 1])].tolist(), shots):
        raise labelled.error(f"its length and cuts differ from those of {name}; is it of another film?")
    known = labelled.boundary != UNKNOWN
    labels = dict(zip(cuts[known].tolist(), labelled.boundary[known].tolist(), strict=True))
    return Corrections(labels, labelled=frozenset(labels), shots=labelled.shots, source=labelled.source)


def _fit(cuts: list[int], shots: Int[np.ndarray, "shot 2"]) -> bool:
    distances = nearest_cuts(shots, cuts)[1]
    return bool((distances <= SAME_CUT_FRAMES).sum() >= _SAME_FILM_SHARE * len(cuts))


def _video_of(store: Labels, film: Film) -> str | None:
    """The video that a feature file was made from. It does not say, so its length and cuts must tell."""
    matches, namesakes = [], []
    for video in store.videos():
        known, work = store.known_video(video), store.work(video)
        cuts = [frame for labels in work.labels.values() for frame in labels if frame not in work.added]
        same_length = known is not None and abs(known.frames - 1 - film.shots[-1, 1]) <= SAME_CUT_FRAMES
        same_name = known is not None and Path(known.name).stem == film.name
        plausible = same_length or same_name or (known is None and bool(cuts))
        if plausible and _fit(cuts, film.shots):
            matches.append(video)
            if same_name:
                namesakes.append(video)
    if len(namesakes or matches) > 1:
        raise film.error(f"fits several videos in {store.path}; give the video itself")
    return next(iter(namesakes or matches), None)
