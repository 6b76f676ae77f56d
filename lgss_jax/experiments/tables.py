"""An experiment's results as Markdown, CSV and a plot."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from lgss_jax.config import Record
from lgss_jax.experiments.crossval import over_seeds
from lgss_jax.metrics import Result
from lgss_jax.support.csv_output import csv_text
from lgss_jax.support.files import atomic_path, write_text

_OVER_FILMS = {"ap": "AP", "miou": "mIoU", "f1": "F1", "recall": "Recall", "recall_at_3s": "Recall@3s"}
_POOLED = {"pooled_ap": "Pooled AP", "auc": "AUC", "pooled_f1": "Pooled F1"}
_RESAMPLES = 2000
_INTERVAL_PERCENTILES = (2.5, 97.5)


def _interval(films: Sequence[Result], metric: str) -> tuple[float | None, float | None]:
    """The 95% bootstrap interval of the mean over films."""
    values = [film[metric] for film in films if film[metric] is not None]
    if not values:
        return None, None
    means = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values))).mean(axis=1)
    low, high = np.percentile(means, _INTERVAL_PERCENTILES).tolist()
    return low, high


def _row(label: str, seeds: Sequence[Result]) -> Record:
    """Each metric's mean, its spread over seeds and, unless it is pooled, its interval over films."""
    summary = over_seeds(seeds)
    row: Record = {"method": label}
    for metric in (*_OVER_FILMS, *_POOLED):
        row[metric] = summary[metric]
        if metric in _OVER_FILMS:
            row[f"{metric}_low"], row[f"{metric}_high"] = _interval(summary["films"], metric)
        row[f"{metric}_sd"] = summary["spread"][metric]
    for name, metrics in summary.get("annotators", {}).items():
        row |= {f"{metric}/{name}": metrics[metric] for metric in (*_OVER_FILMS, *_POOLED)}
    return row


def write_table(config: ConfigDict, results: dict[str, list[Result]], folds: int, workdir: Path) -> Record:
    """`results` has each row's result for each seed."""
    rows = [_row(label, seeds) for label, seeds in results.items()]
    datasets = [Path(path).resolve().name for path in (config.data.source, config.data.path) if path]
    films = len(next(iter(results.values()))[0]["films"])
    name = "-".join([config.name, *datasets])
    method = f"{' to '.join(datasets)}: {films} test films, {folds} fold(s), {config.seeds} seed(s)"
    if config.small:
        name, method = f"{name}-small", f"{method}, reduced LGSS sizes"
    paths = {
        "markdown": workdir / f"{name}.md",
        "csv": workdir / f"{name}.csv",
        "plot": workdir / f"{name}.png",
    }
    write_text(
        paths["markdown"], f"**{config.title}** ({method})\n\n{_main_table(rows)}{_annotator_table(rows)}"
    )
    write_text(paths["csv"], csv_text(rows))
    _plot(rows, f"{config.title}\n{method}", paths["plot"])
    return {"rows": rows, **{kind: str(path) for kind, path in paths.items()}}


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _markdown(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def _main_table(rows: Sequence[Record]) -> str:
    others = {metric: heading for metric, heading in (_OVER_FILMS | _POOLED).items() if metric != "ap"}
    lines = []
    for row in rows:
        interval = f"{_figure(row['ap_low'])} to {_figure(row['ap_high'])}"
        ap = [_figure(row["ap"]), interval, _figure(row["ap_sd"])]
        lines.append([row["method"], *ap, *(_figure(row[metric]) for metric in others)])
    return _markdown(["Method", "AP", "95% over films", "s.d. over seeds", *others.values()], lines)


def _annotator_table(rows: Sequence[Record]) -> str:
    keys = [key for key in rows[0] if key.startswith("ap/")]
    if not keys:
        return ""
    lines = [[row["method"], *(_figure(row[key]) for key in keys)] for row in rows]
    return "\n" + _markdown(["AP by annotator", *(key.removeprefix("ap/") for key in keys)], lines)


def _plot(rows: Sequence[Record], title: str, path: Path) -> None:
    figure = Figure(figsize=(10, 1.3 + 0.32 * len(rows)), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for axes, metric in zip(figure.subplots(1, 2, sharey=True), ("ap", "miou"), strict=True):
        mean, low, high = (
            np.array([row[metric + end] for row in rows], float) for end in ("", "_low", "_high")
        )
        axes.barh(range(len(rows)), mean, xerr=np.abs([mean - low, high - mean]), color="#9db7f5")
        axes.set_yticks(range(len(rows)), [row["method"] for row in rows], parse_math=False)
        axes.set(
            xlabel=f"{_OVER_FILMS[metric]}, with its 95% interval over films", ylim=(len(rows) - 0.5, -0.5)
        )
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=110)
