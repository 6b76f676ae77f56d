"""Runs a table's rows over seeds and folds. Runs and results are kept by their settings, so tables
that share a workdir share them, and a rerun resumes."""

import copy
import dataclasses
import functools
import hashlib
import json
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lgss_jax.config import as_record, load_config
from lgss_jax.data.film_ref import UNSPLIT, refuse_repeats
from lgss_jax.data.splits import find_films
from lgss_jax.errors import InputError
from lgss_jax.experiments.baselines import fit_baseline
from lgss_jax.experiments.rows import SMALL, Row
from lgss_jax.experiments.tables import write_table
from lgss_jax.film import Film
from lgss_jax.metrics import score
from lgss_jax.scenes.model import Decision, SceneModel
from lgss_jax.support.files import checksum, write_json
from lgss_jax.support.progress import log
from lgss_jax.training.input.dataset import configured_splits
from lgss_jax.training.run import train
from lgss_jax.training.settings import grouping_of
from lgss_jax.training.validation import choose_decision


def run_experiment(config: ConfigDict, workdir: str | Path) -> dict[str, Any]:
    """Writes NAME.md, NAME.csv and NAME.png in `workdir`. Data with no splits is cross-validated."""
    if "rows" not in config:
        raise InputError("not an experiment's config; use one like configs/table3.py")
    if not config.data.path or config.seeds < 1:
        raise InputError("an experiment needs --config.data.path=FOLDER and at least one seed")
    found = find_films(config.data.path)
    folds = max(min(config.data.folds, len(found[UNSPLIT])), 1) if UNSPLIT in found else 1
    modalities = sorted(next(iter(found.values()))[0].load().features, key=lambda name: name != "place")
    rows = config.rows(modalities)
    if any(row.pretraining for row in rows):
        if not config.data.source:
            raise InputError("this table needs films to pretrain on: --config.data.source=FOLDER")
        refuse_repeats(
            {**found, "source": [film for films in find_films(config.data.source).values() for film in films]}
        )
    runner, results = _Runner(config, Path(workdir)), {}
    for row in rows:
        log.info("%s: %s", config.name, row.label)
        results[row.label] = [
            [film for fold in range(folds) for film in runner.tested(row, seed, fold)]
            for seed in range(config.seeds)
        ]
    return write_table(config, results, folds, Path(workdir))


def _digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


@dataclasses.dataclass
class _Runner:
    experiment: ConfigDict
    workdir: Path

    def __post_init__(self) -> None:
        self._contents = functools.cache(self._read_contents)

    def _read_contents(self, path: str) -> str:
        """Tells datasets apart by what they hold, so that changed data never meets an old result."""
        films = (film.load() for members in find_films(path).values() for film in members)
        return _digest([[film.name, checksum(*film.to_arrays().values())] for film in films])

    def _key(self, config: ConfigDict, *more: Any) -> str:
        return _digest(as_record(config), self._contents(config.data.path), *more)

    def _config(self, row: Row, seed: int, fold: int, **changes: Any) -> ConfigDict:
        data = self.experiment.data
        small = SMALL if self.experiment.small and row.config == "paper" else {}
        place = {"seed": seed, "data.fold": fold, "data.folds": data.folds, "data.path": data.path}
        return load_config(row.config, {**small, **row.overrides, **place, **changes})

    def _trained(self, config: ConfigDict) -> tuple[SceneModel, Path]:
        """Grouping is fitted apart from training, so rows that differ only there share a run."""
        run = copy.deepcopy(config)
        if config.bags == 1:
            run.grouping = load_config("paper", {"grouping.enabled": False}).grouping
        folder = self.workdir / "runs" / self._key(run)
        model = train(run, folder)
        if config.bags == 1 and (grouping := grouping_of(config)):
            raw = dataclasses.replace(model, decision=Decision(), grouping=grouping)
            model = choose_decision(
                raw, [(raw, configured_splits(config.data)["val"])], config.grouping.cohesion
            )
        return model, folder

    def tested(self, row: Row, seed: int, fold: int) -> list[dict[str, Any]]:
        """Each test film's metrics."""
        config, source = self._config(row, seed, fold), None
        if row.pretraining:
            changes = {
                "data.path": self.experiment.data.source,
                "data.made_up_labels": row.pretraining == "made-up",
            }
            source = self._config(row, seed, -1, **changes)
            source.grouping.enabled &= row.zero_shot
        path = (
            self.workdir
            / "results"
            / f"{self._key(config, row.baseline, row.zero_shot, source and self._key(source))}.json"
        )
        if path.exists():
            return json.loads(path.read_text(encoding="utf-8"))
        splits = configured_splits(config.data)
        if not splits["test"]:
            raise InputError(f"{config.data.path}: the test split is empty")

        def load(film: Any) -> Film:
            return (
                film.load().with_modalities(config.data.modalities) if config.data.modalities else film.load()
            )

        if row.baseline:
            loaders = [[functools.partial(load, film) for film in splits[name]] for name in ("train", "val")]
            baseline = fit_baseline(row.baseline, loaders[0], loaders[1], seed)
            result = score(baseline.predict(load(film)) for film in splits["test"])["films"]
        else:
            if source and not row.zero_shot:
                config.init = str(self._trained(source)[1])
            model = self._trained(source if source and row.zero_shot else config)[0]
            result = score(film.final for film in model.predict(map(load, splits["test"])))["films"]
        write_json(path, result)
        return result
