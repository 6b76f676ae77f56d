"""Cross-validation by film."""

from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict

from lgss_jax.config import copy_config
from lgss_jax.data.film_ref import UNSPLIT
from lgss_jax.data.splits import find_films
from lgss_jax.errors import InputError, local_path
from lgss_jax.metrics import METRICS, Result, mean_metrics
from lgss_jax.support.files import write_json
from lgss_jax.support.progress import log
from lgss_jax.training import hosts
from lgss_jax.training.evaluation import evaluate, score_stages
from lgss_jax.training.run import train_together
from lgss_jax.training.settings import checked_config


def cross_validate(config: ConfigDict, workdir: str | Path, seeds: int = 1, together: int = 1) -> Result:
    """Trains a model per fold and seed, so that each film is tested once per seed. Rerunning resumes.

    Args:
      config: A training config whose films have no splits of their own.
      workdir: Gets `crossval.json`, and each run in seedS/foldF.
      seeds: How many, from `config.seed` on.
      together: How many runs share each dispatch through `vmap`, which keeps an accelerator busy.

    Returns:
      The means over seeds, laid out as `evaluate` does, with their standard deviations under "spread" and
      each seed's own result under "seeds".

    Raises:
      InputError: As `train` does, or if the films have splits.
    """
    config, workdir = checked_config(config), local_path(workdir)
    if not config.data.path or seeds < 1 or together < 1:
        raise InputError("cross-validation needs --config.data.path=FOLDER and at least one seed")
    if together > 1 and jax.process_count() > 1:
        raise InputError("runs can be trained together on one host only")
    films = find_films(config.data.path).get(UNSPLIT)
    if films is None:
        raise InputError(f"{config.data.path}: has splits of its own; cross-validation needs films with none")
    folds = max(min(config.data.folds, len(films)), 1)
    # A fold's seeds come one after another: their batches have one shape, so they can always run together.
    jobs = [
        _job(config, workdir, config.seed + offset, fold) for fold in range(folds) for offset in range(seeds)
    ]
    predictions: dict[int, list[tuple[Path, str]]] = {}
    for first in range(0, len(jobs), together):
        group = jobs[first : first + together]
        for own, _ in group:
            log.info("Seed %d, fold %d of %d", own.seed, own.data.fold + 1, folds)
        train_together(group)
        for own, folder in group:
            tested = evaluate(folder, config=own)
            predictions.setdefault(own.seed, []).extend(
                (Path(tested["predictions"]), row["film"]) for row in tested["films"]
            )
    results = [score_stages(sorted(found, key=lambda entry: entry[1])) for found in predictions.values()]
    summary = {
        **over_seeds(results),
        "local": over_seeds([row["local"] for row in results]),
        "seeds": results,
    }
    hosts.on_leader(lambda: write_json(workdir / "crossval.json", summary))
    return summary


def _job(config: ConfigDict, workdir: Path, seed: int, fold: int) -> tuple[ConfigDict, Path]:
    own = copy_config(config)
    own.seed, own.data.fold = seed, fold
    return own, workdir / f"seed{seed}" / f"fold{fold}"


def over_seeds(results: Sequence[Result]) -> Result:
    """The mean of several seeds' results, with the standard deviation of each metric under "spread"."""
    spread = {}
    for key in METRICS:
        defined = [result[key] for result in results if result[key] is not None]
        spread[key] = float(np.std(defined, ddof=1)) if len(defined) > 1 else None
    by_film = zip(*(result["films"] for result in results), strict=True)
    films = [{"film": rows[0]["film"], **mean_metrics(rows)} for rows in by_film]
    summary: Result = {**mean_metrics(results), "spread": spread, "films": films}
    if "annotators" in results[0]:
        names = results[0]["annotators"]
        summary["annotators"] = {
            name: mean_metrics([row["annotators"][name] for row in results]) for name in names
        }
    return summary
