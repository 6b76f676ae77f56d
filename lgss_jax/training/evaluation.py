"""A trained run's metrics, before and after grouping."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lgss_jax.data.film_ref import SPLITS, UNSPLIT, FilmRef
from lgss_jax.data.splits import find_films
from lgss_jax.errors import InputError
from lgss_jax.film import Film
from lgss_jax.metrics import required_labels, score
from lgss_jax.scenes.model import SceneModel
from lgss_jax.support.files import write_json
from lgss_jax.training import hosts
from lgss_jax.training.workdir import RECORD_FILE, read_record

STAGES = ("local", "final")


def evaluate(
    workdir: str | Path,
    split: str = "test",
    *,
    data: str | Path | None = None,
    config: ConfigDict | None = None,
) -> dict[str, Any]:
    """Scores the run's model on a split, and saves its predictions in the workdir.

    Args:
      data: Other films to test on: their `split`, or all of them if they have no splits.
      config: The run's config, needed only if it defines a module of your own.

    Returns:
      The metrics after grouping, each film's under "films", and those before grouping under "local".
    """
    workdir = Path(workdir)
    # An imported model has no record, and can be tested only on data that is named.
    is_imported = data is not None and not (workdir / RECORD_FILE).exists()
    record = {"films": {"train": {}, "val": {}}} if is_imported else read_record(workdir)
    model = SceneModel.load(workdir, config and config.model.to_dict())
    films = _films_to_score(record, split, data)
    folder = workdir / "predictions" / (split if data is None else f"{Path(data).resolve().name}-{split}")

    def predict(share: Sequence[FilmRef]) -> Iterator[None]:
        for segmented in model.predict(film.load() for film in share):
            required_labels(segmented.final)
            for stage, film in zip(STAGES, segmented, strict=True):
                film.save(folder / stage / f"{film.name}.npz", overwrite=True)
            yield None

    hosts.share_out(predict, films)
    result = score_stages([(folder, film.name) for film in films]) | {"predictions": str(folder)}
    hosts.on_leader(lambda: write_json(folder / "metrics.json", result))
    return result


def score_stages(predictions: Sequence[tuple[Path, str]]) -> dict[str, Any]:
    """The metrics of saved predictions, each given by its folder and its film's name."""
    local, final = (
        score(Film.load(folder / stage / f"{name}.npz") for folder, name in predictions) for stage in STAGES
    )
    return {**final, "local": local}


def _films_to_score(record: dict[str, Any], split: str, data: str | Path | None) -> list[FilmRef]:
    if split not in SPLITS:
        raise InputError(f"no split '{split}'; there are {', '.join(SPLITS)}")
    path = data or record["config"]["data"]["path"]
    found = find_films(path)
    if data is None and UNSPLIT in found:
        # By recorded name: films added since would shift the folds.
        by_name = {film.name: film for film in found[UNSPLIT]}
        if missing := [name for name in record["films"][split] if name not in by_name]:
            raise InputError(f"{path}: the {split} film '{missing[0]}' is no longer there")
        found = {split: [by_name[name] for name in record["films"][split]]}
    films = found.get(UNSPLIT) or found.get(split)
    if not films:
        raise InputError(f"{path}: the {split} split is empty")
    for used in ("train", "val") if split == "test" else ():
        if seen := [film for film in films if film.name in record["films"][used]]:
            raise InputError(f"{seen[0].origin}: was in this run's {used} split, so it cannot be a test film")
    return films
