"""An experiment's results as Markdown, CSV and a plot."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from lgss_jax.support.csv_output import csv_text
from lgss_jax.support.files import atomic_path, write_text

_COLUMNS = {"ap": "AP", "miou": "mIoU", "f1": "F1", "recall": "Recall", "recall_at_3s": "Recall@3s"}
Seeds = list[list[dict[str, Any]]]
"""For each seed, each test film's metrics."""


def summarise(seeds: Seeds, metric: str) -> dict[str, float | None]:
    """The mean, its 95% bootstrap interval over films, and the standard deviation over seeds."""
    values = np.array([[film[metric] for film in films] for films in seeds], float)
    values = values[:, ~np.isnan(values).all(axis=0)]
    if not values.size:
        return dict.fromkeys((metric, f"{metric}_low", f"{metric}_high", f"{metric}_sd"))
    films = np.nanmean(values, axis=0)
    low, high = np.percentile(
        np.random.default_rng(0).choice(films, (2000, len(films))).mean(axis=1), [2.5, 97.5]
    )
    spread = float(np.nanmean(values, axis=1).std(ddof=1)) if len(seeds) > 1 else None
    return {
        metric: float(films.mean()),
        f"{metric}_low": float(low),
        f"{metric}_high": float(high),
        f"{metric}_sd": spread,
    }


def write_table(config: ConfigDict, results: dict[str, Seeds], folds: int, workdir: Path) -> dict[str, Any]:
    rows = [
        {
            "method": label,
            **{key: value for metric in _COLUMNS for key, value in summarise(seeds, metric).items()},
        }
        for label, seeds in results.items()
    ]
    datasets = [Path(path).resolve().name for path in (config.data.source, config.data.path) if path]
    stem = workdir / "-".join([config.name, *datasets, *["small"] * config.small])
    films = len(next(iter(results.values()))[0])
    method = f"{' to '.join(datasets)}: {films} test films, {folds} fold(s), {config.seeds} seed(s)"
    method += ", reduced LGSS sizes" * config.small
    paths = {
        kind: f"{stem}.{suffix}" for kind, suffix in (("markdown", "md"), ("csv", "csv"), ("plot", "png"))
    }
    write_text(Path(paths["markdown"]), f"**{config.title}** ({method})\n\n{_markdown(rows)}")
    write_text(Path(paths["csv"]), csv_text(rows))
    _plot(rows, f"{config.title}\n{method}", Path(paths["plot"]))
    return {"rows": rows, **paths}


def _markdown(rows: list[dict[str, Any]]) -> str:
    def text(value: float | None) -> str:
        return "-" if value is None else f"{value:.3f}"

    lines = [["Method", "AP", "95% over films", "s.d. over seeds", *list(_COLUMNS.values())[1:]], ["---"] * 8]
    for row in rows:
        interval = f"{text(row['ap_low'])} to {text(row['ap_high'])}"
        lines.append(
            [
                row["method"],
                text(row["ap"]),
                interval,
                text(row["ap_sd"]),
                *(text(row[k]) for k in list(_COLUMNS)[1:]),
            ]
        )
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def _plot(rows: list[dict[str, Any]], title: str, path: Path) -> None:
    figure = Figure(figsize=(10, 1.3 + 0.32 * len(rows)), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for axes, metric in zip(figure.subplots(1, 2, sharey=True), ("ap", "miou"), strict=True):
        mean, low, high = (
            np.array([row[metric + end] for row in rows], float) for end in ("", "_low", "_high")
        )
        axes.barh(range(len(rows)), mean, xerr=np.abs([mean - low, high - mean]), color="#9db7f5")
        axes.set_yticks(range(len(rows)), [row["method"] for row in rows], parse_math=False)
        axes.set(xlabel=f"{_COLUMNS[metric]}, with its 95% interval over films", ylim=(len(rows) - 0.5, -0.5))
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=110)
