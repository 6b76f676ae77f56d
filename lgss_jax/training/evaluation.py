"""A trained run's metrics, before and after grouping."""

import functools
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ml_collections import ConfigDict

from lgss_jax.config import Record
from lgss_jax.data.film_ref import SPLITS, UNSPLIT, FilmRef
from lgss_jax.data.splits import find_films
from lgss_jax.errors import InputError, local_path
from lgss_jax.film import Film
from lgss_jax.metrics import Result, required_labels, score
from lgss_jax.scenes.model import SceneModel, Segmented
from lgss_jax.support.files import write_json
from lgss_jax.training import hosts
from lgss_jax.training.input.survey import content_checksum
from lgss_jax.training.leaks import fingerprints, leak_error, original_of, refuse_seen
from lgss_jax.training.workdir import RECORD_FILE, films_seen_by, read_record

METRICS_FILE = "metrics.json"


def evaluate(
    workdir: str | Path,
    split: str = "test",
    *,
    data: str | Path | None = None,
    config: ConfigDict | None = None,
    model: str | Path | None = None,
) -> Result:
    """Scores the run's model on a split, and saves its predictions in the workdir.

    Args:
      workdir: The run's folder.
      split: "train", "val" or "test".
      data: Other films to test on: their `split`, or all of them if they have no splits.
      config: The run's config, needed only if it defines a module of your own.
      model: A model from elsewhere, as `SceneModel.load` takes it, to test on `data`.

    Returns:
      What `score` gives after grouping, the same before grouping under "local", and the folder of the saved
      "predictions".

    Raises:
      InputError: If there is no model or no such split, or a test film is one that the run has seen.
    """
    workdir = local_path(workdir)
    if model is not None and data is None:
        raise InputError("a model from elsewhere needs films to be tested on: give --data")
    home = workdir if model is None else Path(model)
    # An imported or downloaded model has no record, and can be tested only on data that is named.
    record = None if data is not None and not (home / RECORD_FILE).exists() else read_record(home)
    scene_model = SceneModel.load(workdir if model is None else model, config and config.model.to_dict())
    films = _films_to_score(record, split, data)
    if split == "test":
        if record:
            check = functools.partial(_refuse_if_seen, record)
        else:
            check = functools.partial(refuse_seen, films_seen_by(model or workdir))
        hosts.share_out(lambda share: map(check, share), films)
    source = {"data": data and str(Path(data).resolve()), "model": model and str(model)}
    folder = Path(str(hosts.on_leader(lambda: str(_predictions_folder(workdir, split, source)))))
    result = predict_and_score(scene_model, films, folder) | {"predictions": str(folder), "source": source}
    hosts.on_leader(lambda: write_json(folder / METRICS_FILE, result))
    return result


def predict_and_score(model: SceneModel, films: Sequence[FilmRef], folder: Path) -> Result:
    def predict(share: Sequence[FilmRef]) -> Iterator[None]:
        for segmented in model.predict(film.load() for film in share):
            required_labels(segmented.final)
            for stage, film in segmented._asdict().items():
                film.save(folder / stage / f"{film.name}.npz", overwrite=True)
            yield None

    def remove_stale() -> None:
        """Predictions for films that are no longer tested would be scored by `lgss score FOLDER/*`."""
        for path in folder.glob("*/*.npz"):
            if path.stem not in names and path.parent.name in Segmented._fields:
                path.unlink()

    names = {film.name for film in films}
    hosts.share_out(predict, films)
    hosts.on_leader(remove_stale)
    return score_stages([(folder, film.name) for film in films])


def score_stages(predictions: Iterable[tuple[Path, str]]) -> Result:
    """The metrics of saved predictions, each given by its folder and its film's name."""
    predictions = list(predictions)
    local, final = (
        score(folder / stage / f"{name}.npz" for folder, name in predictions) for stage in Segmented._fields
    )
    return {**final, "local": local}


def _films_to_score(record: Record | None, split: str, data: str | Path | None) -> list[FilmRef]:
    if split not in SPLITS:
        raise InputError(f"no split '{split}'; there are {', '.join(SPLITS)}")
    path = data or (record or {})["config"]["data"]["path"]
    found = find_films(path)
    if record and data is None and UNSPLIT in found:
        # By recorded name: films added since would shift the folds.
        by_name = {film.name: film for film in found[UNSPLIT]}
        if missing := [name for name in record["films"][split] if name not in by_name]:
            raise InputError(f"{path}: the {split} film '{missing[0]}' is no longer there")
        found = {split: [by_name[name] for name in record["films"][split]]}
    films = found.get(UNSPLIT) or found.get(split)
    if not films:
        raise InputError(f"{path}: the {split} split is empty; give other films with --data")
    return films


def _refuse_if_seen(record: Record, ref: FilmRef) -> None:
    used = record["films"]["train"] | record["films"]["val"]
    film = ref.load()
    if ref.name in used:
        original: str | None = ref.name
    elif record["seen"] is not None:
        original = original_of(fingerprints(film), record["seen"])
    else:
        original = _by_checksum(film, record["config"]["data"]["modalities"] or record["modalities"], used)
    if original:
        raise leak_error(ref, original)


def _by_checksum(film: Film, modalities: Iterable[str], used: dict[str, list[int]]) -> str | None:
    """A record of format version 1 knows a film only by a checksum of the modalities that the run used."""
    common = film.features.keys() & set(modalities)
    content = content_checksum(film.with_modalities(common) if common else film)
    return next((name for name, checksums in used.items() if checksums[0] == content), None)


def _predictions_folder(workdir: Path, split: str, source: Record) -> Path:
    """Named after the data, and numbered if other data of that name, or another model, was tested before."""
    if source["data"] is None:
        return workdir / "predictions" / split
    name = f"{Path(source['data']).name}-{split}"
    for number in itertools.count(1):
        folder = workdir / "predictions" / (name if number == 1 else f"{name}-{number}")
        if not (folder / METRICS_FILE).exists():
            break
        if json.loads((folder / METRICS_FILE).read_text(encoding="utf-8")).get("source") == source:
            break
    return folder
