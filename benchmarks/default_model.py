"""The default model's accuracy on real films, and how it takes clear features, noise and short clips.

python -m benchmarks.default_model DATA [--models MODEL...]

DATA holds bbc/, ovsd/, ovsd-colour-only/ and ovsd-other-backbones/.
With several models, such as the seeds of one recipe, each figure is their mean and standard deviation.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

import lgss_jax
from benchmarks.measure import print_markdown
from lgss_jax import Film, SceneModel
from lgss_jax.film import scene_spans
from lgss_jax.metrics import required_labels

_ADDED_WIDTH = 64
_FEWEST_SHOTS_ALONE = 8

Figures = dict[str, float]


def load(data: Path, *folders: str) -> list[Film]:
    return [Film.load(path) for folder in folders for path in sorted((data / folder).glob("*.npz"))]


def design_films(data: Path) -> list[Film]:
    """Every other one by name. These guided the simulator and the model's settings; no other film did."""
    return load(data, "bbc", "ovsd")[::2]


def other_films(data: Path) -> list[Film]:
    return load(data, "bbc", "ovsd")[1::2]


def summary(values: Sequence[float]) -> str:
    """The mean over models and, if there are several, the standard deviation."""
    return f"{np.mean(values):.3f}" + (f" ± {np.std(values, ddof=1):.3f}" if len(values) > 1 else "")


def predictions(model: SceneModel, films: Sequence[Film]) -> list[Film]:
    return [result.final for result in model.predict(films)]


def accuracy(model: SceneModel, films: Sequence[Film]) -> Figures:
    scored = predictions(model, films)
    result = lgss_jax.score(scored)
    expected = sum(np.sum(np.asarray(film.scores)) for film in scored)
    true = sum(np.sum(required_labels(film) == 1) for film in scored)
    return {
        "AP": result["ap"],
        "F1": result["f1"],
        "mIoU": result["miou"],
        "scores / boundaries": expected / true,
    }


def with_modality(film: Film, name: str, *, is_clear: bool) -> Film:
    """With noise under this name and, if it is clear, as strong a vector for each scene."""
    random = np.random.default_rng(len(film))
    rows = random.standard_normal((len(film), _ADDED_WIDTH))
    if is_clear:
        scene = np.append(0, np.cumsum(required_labels(film) == 1))
        rows += random.standard_normal((scene[-1] + 1, _ADDED_WIDTH))[scene]
    return film.replace(features={**film.features, name: rows})


def clips(films: Sequence[Film], scenes: int, fewest_shots: int) -> Iterator[Film]:
    """Every run of so many true scenes that each have at least `fewest_shots`."""
    for film in films:
        spans = scene_spans(required_labels(film) == 1)
        for first in range(len(spans) - scenes + 1):
            run = spans[first : first + scenes]
            if (np.diff(run) + 1 >= fewest_shots).all():
                yield film.part(run[0, 0], run[-1, 1])


def clip_figures(model: SceneModel, films: Sequence[Film]) -> Figures:
    def is_split(clip: Film) -> bool:
        [cut] = np.flatnonzero(required_labels(clip) == 1)
        return bool(np.asarray(clip.prediction)[max(cut - 1, 0) : cut + 2].any())

    single = predictions(model, list(clips(films, 1, _FEWEST_SHOTS_ALONE)))
    pairs = predictions(model, list(clips(films, 2, 1)))
    long_pairs = [clip for clip in pairs if any(clips([clip], 2, _FEWEST_SHOTS_ALONE // 2))]
    return {
        "One scene of 8 or more shots stays whole": fmean([not np.any(clip.prediction) for clip in single]),
        "Two scenes are split within one shot": fmean([is_split(clip) for clip in pairs]),
        "The same, if each has 4 or more shots": fmean([is_split(clip) for clip in long_pairs]),
    }


def requirements(model: SceneModel, films: Sequence[Film]) -> Figures:
    """What must hold of a default model."""
    plain = accuracy(model, films)
    replaced = accuracy(model, [with_modality(film, "place", is_clear=True) for film in films])
    clear, noisy = (
        accuracy(model, [with_modality(film, "third", is_clear=is_clear) for film in films])
        for is_clear in (True, False)
    )
    return {
        **plain,
        "A clear signal as place: AP": replaced["AP"],
        "A clear signal as place: F1": replaced["F1"],
        "A clear third modality: change in AP": clear["AP"] - plain["AP"],
        "Noise as a third modality: change in AP": noisy["AP"] - plain["AP"],
        **clip_figures(model, films),
    }


def over_models(
    measure: Callable[[SceneModel, Sequence[Film]], Figures],
    models: Sequence[SceneModel],
    films: Sequence[Film],
) -> dict[str, str]:
    each = [measure(model, films) for model in models]
    return {key: summary([figures[key] for figures in each]) for key in each[0]}


def other_features(data: Path) -> dict[str, list[Film]]:
    usual = {film.name: film for film in load(data, "bbc", "ovsd")}
    sets = {
        f"{name} alone": [f.with_modalities([name]) for f in usual.values()] for name in ("place", "colour")
    }
    for folder in sorted((data / "ovsd-other-backbones").iterdir()):
        sets[f"backbone {folder.name}"] = others = load(folder, ".")
        sets[f"VGG19 on {folder.name}'s films"] = [usual[film.name] for film in others]
    return sets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", nargs="+", default=["default"], help="model files or workdirs")
    options = parser.parse_args()
    models, films = [SceneModel.load(name) for name in options.models], load(options.data, "bbc", "ovsd")

    groups = {
        "all": films,
        "design": design_films(options.data),
        "others": other_films(options.data),
        "colour only": load(options.data, "ovsd-colour-only/films"),
    }
    columns = {f"{name} ({len(own)})": over_models(requirements, models, own) for name, own in groups.items()}
    keys = next(iter(columns.values()))
    print_markdown([{"": key} | {name: cells[key] for name, cells in columns.items()} for key in keys])

    sets = other_features(options.data)
    print_markdown(
        [
            {"features": name, "films": len(own), **over_models(accuracy, models, own)}
            for name, own in sets.items()
        ]
    )


if __name__ == "__main__":
    main()
