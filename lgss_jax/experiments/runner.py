"""Runs a table's rows over seeds and folds.

Runs and predictions are kept by their settings, so tables in one workdir share them, and a rerun resumes.
"""

import collections
import dataclasses
import functools
import hashlib
import inspect
import json
from collections.abc import Callable
from pathlib import Path

from ml_collections import ConfigDict

from lgss_jax.config import Record, as_record, code_in, copy_config, flatten, load_config
from lgss_jax.data.film_ref import UNSPLIT, refuse_repeats
from lgss_jax.data.splits import find_films
from lgss_jax.errors import InputError, local_path
from lgss_jax.experiments.baselines import fit_baseline
from lgss_jax.experiments.rows import SMALL, Row
from lgss_jax.experiments.tables import write_table
from lgss_jax.film import Film
from lgss_jax.metrics import score
from lgss_jax.scenes.draft import Decision
from lgss_jax.scenes.model import SceneModel
from lgss_jax.scenes.similarity import content_modalities
from lgss_jax.support.files import atomic_folder, checksum, write_json
from lgss_jax.support.progress import log
from lgss_jax.training.fine_tuning import weights_checksum
from lgss_jax.training.input.dataset import configured_splits
from lgss_jax.training.leaks import fingerprints, original_of, refuse_seen
from lgss_jax.training.objective import Objective
from lgss_jax.training.run import train
from lgss_jax.training.settings import checked_config, default_settings, grouping_of
from lgss_jax.training.validation import HeldOut, choose_decision
from lgss_jax.training.workdir import films_seen_by, refuse_changed_code

_CODE_FILE = "code.json"
# A folder's name is a digest of its settings. Keys that the first release lacked count only where they differ
# from their default, so that its folders are still found.
_LATER_KEYS = (
    "grouping.calibrated",
    "precision",
    "loss.function",
    *(
        f"optimizer.{key}"
        for key in ("transform", "warmup", "b1", "b2", "clip_norm", "ema_decay", "loss_normaliser")
    ),
)


def run_experiment(config: ConfigDict, workdir: str | Path) -> Record:
    """Trains and tests each row of a table. Data with no splits of its own is cross-validated.

    Args:
      config: An experiment's, such as "table3".
      workdir: Gets the runs, their predictions, and the table as Markdown, CSV and a plot.

    Returns:
      The table's "rows", and the paths of its "markdown", "csv" and "plot".

    Raises:
      InputError: As `train` does, or if the films to pretrain on include one of those to test.
    """
    if "rows" not in config:
        raise InputError("not an experiment's config; use one like configs/table3.py")
    if not config.data.path or config.seeds < 1:
        raise InputError("an experiment needs --config.data.path=FOLDER and at least one seed")
    found = find_films(config.data.path)
    folds = max(min(config.data.folds, len(found[UNSPLIT])), 1) if UNSPLIT in found else 1
    first_film = next(iter(found.values()))[0].load()
    rows = config.rows(sorted(content_modalities(first_film), key=lambda name: name != "place"))
    rows = [_with_config_found(row, config.rows) for row in rows]
    if repeated := [
        label for label, count in collections.Counter(row.label for row in rows).items() if count > 1
    ]:
        raise InputError(f"two rows are called '{repeated[0]}'")
    if any(row.pretraining for row in rows):
        _check_source(config.data)
    runner, results = _Runner(config, local_path(workdir)), {}
    for row in rows:
        runner.config_of(row, 0, 0)  # A slip in the last row should not wait for the others.
    for row in rows:
        log.info("%s: %s", config.name, row.label)
        results[row.label] = [
            score(film for fold in range(folds) for film in runner.predictions(row, seed, fold))
            for seed in range(config.seeds)
        ]
    return write_table(config, results, folds, runner.workdir)


def _with_config_found(row: Row, rows: Callable[..., object]) -> Row:
    """A row's config that is not in the current folder may lie beside the file that lists the rows."""
    if Path(row.config).is_file() or not inspect.isfunction(rows):
        return row
    beside = Path(inspect.getfile(rows)).parent / row.config
    return dataclasses.replace(row, config=str(beside)) if beside.is_file() else row


def _check_source(data: ConfigDict) -> None:
    if not data.source:
        raise InputError("this table needs films to pretrain on: --config.data.source=FOLDER")
    targets, sources = (
        [film for films in find_films(path).values() for film in films] for path in (data.path, data.source)
    )
    refuse_repeats({"target": targets, "source": sources})
    seen = {one: film.origin for film in sources for one in fingerprints(film.load())}
    for film in targets:
        if original := original_of(fingerprints(film.load()), seen):
            raise InputError(f"{film.origin} is a copy of {original}, which the table pretrains on")


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def _contents(path: str) -> str:
    """Tells datasets apart by what they hold, so that changed data never meets an old result."""
    films = (film.load() for members in find_films(path).values() for film in members)
    return _digest([[film.name, checksum(*film.to_arrays().values())] for film in films])


def _distinctive_settings(config: ConfigDict) -> Record:
    record = as_record(config)
    values = dict(flatten(record))
    for key in _LATER_KEYS:
        if values[key] == default_settings()[key]:
            section, _, leaf = key.rpartition(".")
            del (record[section] if section else record)[leaf]
    return {key: value for key, value in record.items() if value != {}}


class _Runner:
    def __init__(self, experiment: ConfigDict, workdir: Path) -> None:
        self._experiment, self.workdir = experiment, workdir
        self._contents = functools.cache(_contents)

    def config_of(self, row: Row, seed: int, fold: int, changes: Record | None = None) -> ConfigDict:
        data = self._experiment.data
        small = SMALL if self._experiment.small and row.config == "paper" else {}
        place = {"seed": seed, "data.fold": fold, "data.folds": data.folds, "data.path": data.path}
        if taken := sorted(place.keys() & row.overrides.keys()):
            raise InputError(f"row '{row.label}' sets {taken[0]}, which the table sets for all its rows")
        return checked_config(load_config(row.config, {**small, **row.overrides, **place, **(changes or {})}))

    def _key(self, row: Row, config: ConfigDict, *more: object) -> str:
        # Rows may differ only in a function, or in a config file, whose name alone does not tell them apart.
        functions = code_in(
            {key: value for key, value in row.overrides.items() if not isinstance(value, type)}
        )
        own_file = Path(row.config).name if code_in(config.to_dict()) and Path(row.config).is_file() else None
        code = [[functions, own_file]] if functions or own_file else []
        return _digest(_distinctive_settings(config), self._contents(config.data.path), *more, *code)

    def _trained(self, row: Row, config: ConfigDict) -> tuple[SceneModel, Path]:
        """Grouping is fitted afterwards where it can be, so rows that differ only in it share a run."""
        fits_grouping_apart = config.bags == 1 and "spans" not in Objective.from_config(config).needs
        run = copy_config(config)
        if fits_grouping_apart:
            run.grouping = load_config("paper", {"grouping.enabled": False}).grouping
        folder = self.workdir / "runs" / self._key(row, run)
        model = train(run, folder)
        if fits_grouping_apart and (grouping := grouping_of(config)):
            model = dataclasses.replace(model, decision=Decision(), grouping=grouping)
            held_out = HeldOut(model, configured_splits(config.data)["val"])
            model = choose_decision(model, [held_out], config.grouping.cohesion)
        return model, folder

    def predictions(self, row: Row, seed: int, fold: int) -> list[Film]:
        """For the fold's test films."""
        config, source = self.config_of(row, seed, fold), None
        if row.pretraining:
            changes = {
                "data.path": self._experiment.data.source,
                "data.made_up_labels": row.pretraining == "made-up",
            }
            if not row.zero_shot:
                changes["grouping.enabled"] = False
            source = self.config_of(row, seed, -1, changes)
        key = self._key(row, config, row.baseline, row.zero_shot, source and self._key(row, source))
        folder, code = self.workdir / "results" / key, code_in(config.to_dict())
        if weights := weights_checksum(config.init):
            code[f"the model {config.init}"] = str(weights)
        if not folder.exists():
            films = self._predict(row, config, source)
            with atomic_folder(folder) as scratch:
                write_json(scratch / _CODE_FILE, code)
                for film in films:
                    film.save(scratch / f"{film.name}.npz")
        refuse_changed_code(self.workdir, json.loads((folder / _CODE_FILE).read_text(encoding="utf-8")), code)
        return [Film.load(path) for path in sorted(folder.glob("*.npz"))]

    def _predict(self, row: Row, config: ConfigDict, source: ConfigDict | None) -> list[Film]:
        splits = configured_splits(config.data)
        if not splits["test"]:
            raise InputError(f"{config.data.path}: the test split is empty")
        seen = films_seen_by(config.init)
        for film in splits["test"]:
            refuse_seen(seen, film)
        films = (film.load() for film in splits["test"])
        if row.baseline:
            training, validation = ([film.load for film in splits[split]] for split in ("train", "val"))
            return list(map(fit_baseline(row.baseline, training, validation, config.seed).predict, films))
        if source and row.zero_shot:
            config = source
        elif source:
            config.init = str(self._trained(row, source)[1])
        return [result.final for result in self._trained(row, config)[0].predict(films)]
