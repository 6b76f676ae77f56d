"""A picture of predicted scenes against true ones."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lgss_jax.film import Film, scene_spans
from lgss_jax.metrics import required_labels
from lgss_jax.support.files import atomic_path

# Probabilities take the axis from 0 to 1, and the two rows of scenes lie above them.
_PREDICTED_ROW, _TRUE_ROW, _ROW_HEIGHT = 1.325, 1.775, 0.35
_BLUES, _GREYS = ["#1d4ed8", "#93c5fd"], ["#334155", "#94a3b8"]


def _draw_scenes(
    axes: Axes,
    minutes: Float[np.ndarray, "shot 2"],
    ends_scene: Bool[np.ndarray, " cut"],
    row: float,
    colours: list[str],
) -> None:
    """A bar for each scene, in alternating colours."""
    bars = [
        (minutes[first, 0], minutes[last, 1] - minutes[first, 0]) for first, last in scene_spans(ends_scene)
    ]
    axes.broken_barh(bars, (row - _ROW_HEIGHT / 2, _ROW_HEIGHT), facecolors=colours)


def draw_comparison(films: Sequence[Film], path: Path, title: str) -> None:
    """For each film with `boundary`, `scores` and `prediction`: both sets of scenes, and the scores."""
    figure = Figure(figsize=(12, 0.6 + 1.9 * len(films)), layout="constrained")
    figure.suptitle(title)
    for axes, film in zip(figure.subplots(len(films), squeeze=False)[:, 0], films, strict=True):
        minutes = film.seconds / 60
        _draw_scenes(axes, minutes, required_labels(film) == 1, _TRUE_ROW, _GREYS)
        _draw_scenes(axes, minutes, np.asarray(film.prediction), _PREDICTED_ROW, _BLUES)
        axes.vlines(minutes[:-1, 1], 0, np.asarray(film.scores), color=_BLUES[0], linewidth=1)
        axes.set_yticks([0.5, _PREDICTED_ROW, _TRUE_ROW], ["probability", "predicted", "true"])
        axes.set_title(film.name, loc="left", fontsize=10, parse_math=False)
        axes.set(xlim=(0, minutes[-1, 1]), ylim=(0, 2))
        axes.spines[["top", "right", "left"]].set_visible(False)
    axes.set_xlabel("minutes")
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=110)
