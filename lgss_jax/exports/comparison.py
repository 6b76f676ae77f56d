"""A picture of predicted scenes against true ones."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lgss_jax.film import Film, scene_spans
from lgss_jax.metrics import required_labels
from lgss_jax.support.files import atomic_path


def draw_comparison(films: Sequence[Film], path: Path, title: str) -> None:
    """For each film with `boundary`, `scores` and `prediction`: both sets of scenes, and the scores."""
    figure = Figure(figsize=(12, 0.6 + 1.9 * len(films)), layout="constrained")
    figure.suptitle(title)
    for axes, film in zip(figure.subplots(len(films), squeeze=False)[:, 0], films, strict=True):
        minutes = film.seconds / 60
        rows = (
            (1.6, required_labels(film) == 1, ["#334155", "#94a3b8"]),
            (1.15, np.asarray(film.prediction), ["#1d4ed8", "#93c5fd"]),
        )
        for height, cuts, colours in rows:
            bars = [
                (minutes[first, 0], minutes[last, 1] - minutes[first, 0]) for first, last in scene_spans(cuts)
            ]
            axes.broken_barh(bars, (height, 0.35), facecolors=colours)
        axes.vlines(minutes[:-1, 1], 0, np.asarray(film.scores), color="#1d4ed8", linewidth=1)
        axes.set_yticks([0.5, 1.325, 1.775], ["probability", "predicted", "true"])
        axes.set_title(film.name, loc="left", fontsize=10, parse_math=False)
        axes.set(xlim=(0, minutes[-1, 1]), ylim=(0, 2))
        axes.spines[["top", "right", "left"]].set_visible(False)
    axes.set_xlabel("minutes")
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=110)
