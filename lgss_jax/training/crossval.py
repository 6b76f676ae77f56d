"""Cross-validation by film."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from lgss_jax.errors import InputError
from lgss_jax.files import write_json
from lgss_jax.metrics import METRICS, defined_mean
from lgss_jax.progress import log
from lgss_jax.splits import UNSPLIT, find_films
from lgss_jax.training import hosts
from lgss_jax.training.evaluation import evaluate, score_stages
from lgss_jax.training.loop import train


def cross_validate(config: ConfigDict, workdir: str | Path, seeds: int = 1) -> dict[str, Any]:
    """Trains a model per fold and seed, so that each film is tested once per seed. Rerunning resumes.

    Returns the means over seeds, laid out as `evaluate` does, with their standard deviations under
    "spread" and each seed's own result under "seeds".
    """
    if not config.data.path or seeds < 1:
        raise InputError("cross-validation needs --config.data.path=FOLDER and at least one seed")
    films = find_films(config.data.path).get(UNSPLIT)
    if films is None:
        raise InputError(f"{config.data.path}: has splits of its own; cross-validation needs films with none")
    folds, results = min(config.data.folds, len(films)), []
    for seed in range(config.seed, config.seed + seeds):
        predictions = []
        for fold in range(max(folds, 1)):
            log.info("Seed %d, fold %d of %d", seed, fold + 1, folds)
            run, folder = copy.deepcopy(config), Path(workdir) / f"seed{seed}" / f"fold{fold}"
            run.seed, run.data.fold = seed, fold
            train(run, folder)
            tested = evaluate(folder, config=run)
            predictions += [(Path(tested["predictions"]), row["film"]) for row in tested["films"]]
        results.append(score_stages(sorted(predictions, key=lambda entry: entry[1])))
    summary = {
        **over_seeds(results),
        "local": over_seeds([row["local"] for row in results]),
        "seeds": results,
    }
    hosts.on_leader(lambda: write_json(Path(workdir) / "crossval.json", summary))
    return summary


def over_seeds(results: list[dict[str, Any]]) -> dict[str, Any]:
    def means(rows: Any) -> dict[str, Any]:
        return {key: defined_mean(row[key] for row in rows) for key in METRICS if key in rows[0]}

    mean = means(results)
    defined = {key: [row[key] for row in results if row[key] is not None] for key in METRICS}
    spread = {
        key: float(np.std(values, ddof=1)) if len(values) > 1 else None for key, values in defined.items()
    }
    films = [
        {"film": rows[0]["film"], **means(rows)} for rows in zip(*(r["films"] for r in results), strict=True)
    ]
    return {**mean, "spread": spread, "films": films}
