"""The simulator's statistics beside those of real films.

python -m benchmarks.simulator DATA

DATA holds bbc/ and ovsd/. Only the films that guided the design are read. A simulated film stands for them
with its first modality drawn as a weak picture encoder and its second as a histogram.
"""

import argparse
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.default_model import design_films
from benchmarks.measure import print_markdown
from lgss_jax.film import Film, scene_spans
from lgss_jax.metrics import average_precision, required_labels
from lgss_jax.scenes.similarity import unit_rows
from lgss_jax.simulation import films as simulated
from lgss_jax.simulation import genres, looks

_FILMS = 60


def statistics(film: Film) -> dict[str, float]:
    ends = required_labels(film) == 1
    scene, sizes = np.append(0, ends.cumsum()), np.diff(scene_spans(ends))[:, 0] + 1
    lengths = np.log(np.diff(film.seconds)[:, 0])
    deviations = (lengths - lengths.mean()) / (lengths.std() + 1e-9)
    found = {
        "scene: median shots": np.median(sizes),
        "scene: 90th percentile": np.percentile(sizes, 90),
        "log seconds: mean": lengths.mean(),
        "log seconds: s.d.": lengths.std(),
        "log seconds: correlation of neighbours": np.mean(deviations[1:] * deviations[:-1]),
        "log seconds: last shot of a scene, in s.d.": deviations[:-1][ends].mean(),
        "log seconds: first shot of a scene, in s.d.": deviations[1:][ends].mean(),
        "log seconds: AP alone": average_precision(ends, lengths[1:] + lengths[:-1]),
    }
    for name in ("place", "colour"):
        plain, centred = (rows @ rows.T for rows in (unit_rows(film, name, centre=c) for c in (False, True)))
        found |= {f"{name}: mean cosine": plain.mean(), f"{name}: s.d., centred": centred.std()}
        for lag in (1, 2, 8):
            is_same, cosines = scene[lag:] == scene[:-lag], np.diagonal(centred, lag)
            found[f"{name}: {lag} apart in a scene"] = cosines[is_same].mean()
            found[f"{name}: {lag} apart across scenes"] = cosines[~is_same].mean()
        across = [centred[max(cut - 3, 0) : cut + 1, cut + 1 : cut + 5] for cut in range(len(ends))]
        found[f"{name}: AP alone"] = average_precision(ends, [-one.max() - one.mean() for one in across])
    return found


def simulated_like(genre: str) -> list[Film]:
    def only(choice: str, table: dict) -> list[bool]:
        return [name == choice for name in table]

    encoders = [only(name, looks.ENCODERS) for name in ("weak picture", "histogram")]
    with (
        mock.patch.object(genres, "GENRE_SHARES", only(genre, genres.GENRES)),
        mock.patch.object(looks, "ENCODER_SHARES", encoders),
    ):
        simulated.from_seed.jitted().clear_cache()  # type: ignore[attr-defined]
        films = [simulated.simulated_film(seed) for seed in range(2 * _FILMS)]
    renamed = [
        film.replace(features={"place": film.features["look0"], "colour": film.features["look1"]}, present={})
        for film in films
        if film.mask("look0").all() and film.mask("look1").all()
    ]
    return renamed[:_FILMS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    real = design_films(parser.parse_args().data)
    columns = {}
    for dataset, genre in (("bbc", "documentary"), ("ovsd", "drama")):
        columns[dataset] = [statistics(film) for film in real if film.name.startswith(dataset)]
        columns[f"simulated {genre}"] = [statistics(film) for film in simulated_like(genre)]

    def cell(films: list[dict[str, float]], key: str) -> str:
        values = [film[key] for film in films]
        return f"{np.nanmean(values):.2f} ± {np.nanstd(values):.2f}"

    keys = columns["bbc"][0]
    print_markdown([{"": key} | {name: cell(films, key) for name, films in columns.items()} for key in keys])


if __name__ == "__main__":
    main()
