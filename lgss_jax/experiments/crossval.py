"""Cross-validation by film."""

import copy
import functools
import itertools
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from lgss_jax.data.film_ref import UNSPLIT
from lgss_jax.data.splits import find_films
from lgss_jax.errors import InputError
from lgss_jax.metrics import METRICS, defined_mean
from lgss_jax.support.files import write_json
from lgss_jax.support.progress import log
from lgss_jax.training import hosts
from lgss_jax.training.evaluation import evaluate, score_stages
from lgss_jax.training.run import train
from lgss_jax.training.together import run_together


def cross_validate(
    config: ConfigDict, workdir: str | Path, seeds: int = 1, together: int = 1
) -> dict[str, Any]:
    """Trains a model per fold and seed, so that each film is tested once per seed. Rerunning resumes.

    `together` runs share each dispatch through `vmap`, which keeps an accelerator busy.
    Returns the means over seeds, laid out as `evaluate` does, with their standard deviations under
    "spread" and each seed's own result under "seeds".
    """
    if not config.data.path or seeds < 1:
        raise InputError("cross-validation needs --config.data.path=FOLDER and at least one seed")
    films = find_films(config.data.path).get(UNSPLIT)
    if films is None:
        raise InputError(f"{config.data.path}: has splits of its own; cross-validation needs films with none")
    folds = max(min(config.data.folds, len(films)), 1)

    def run(seed: int, fold: int) -> list[tuple[Path, str]]:
        log.info("Seed %d, fold %d of %d", seed, fold + 1, folds)
        own, folder = copy.deepcopy(config), Path(workdir) / f"seed{seed}" / f"fold{fold}"
        own.seed, own.data.fold = seed, fold
        train(own, folder)
        tested = evaluate(folder, config=own)
        return [(Path(tested["predictions"]), row["film"]) for row in tested["films"]]

    jobs = [functools.partial(run, config.seed + n, fold) for n in range(seeds) for fold in range(folds)]
    predictions = [
        found for at in range(0, len(jobs), together) for found in run_together(jobs[at : at + together])
    ]
    results = [
        score_stages(sorted(itertools.chain(*predictions[at : at + folds]), key=lambda entry: entry[1]))
        for at in range(0, len(jobs), folds)
    ]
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
