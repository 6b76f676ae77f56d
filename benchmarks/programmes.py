"""Scenes from pixels and sound: on Big Buck Bunny, and on spliced programmes (see `splicing`).

python -m benchmarks.programmes DATA [--model default] [--programmes 8] [--first-seed 0] [--keep FOLDER]

DATA holds ovsd/ and video/. With `--keep`, the programmes stay there with their labelled feature files.
"""

import argparse
import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from lgss_jax.datasets._labelled_media import snap

import lgss_jax
from benchmarks.measure import print_markdown
from benchmarks.splicing import MARKS, SourceScene, source_scenes, write_programme
from lgss_jax.film import Film
from lgss_jax.metrics import required_labels
from lgss_jax.synthetic.movie import render_movie

_CHOICES = (
    ("place", "colour"),
    ("place", "colour", "cut"),
    ("place", "colour", "background"),
    ("place", "colour", "cut", "background"),
)
_STRETCHES = 6
_GENERATED_SCENES = 3
_METRICS = ("ap", "f1", "miou")

Marks = Mapping[int, str]
"""What marks each boundary, by the frame that it comes before."""


def labelled(video: Path, starts: Sequence[int], modalities: Sequence[str] = _CHOICES[-1]) -> Film:
    """With detected shots, and a boundary at the cut nearest to each of these frames."""
    film = lgss_jax.extract(video, modalities)
    return film.replace(boundary=snap(np.array(starts), film.shots)[0])


def found_marks(film: Film, marks: Marks) -> list[str]:
    """Those of the boundaries that the film's prediction has, at the very cut."""
    chosen = np.asarray(film.prediction)
    return [mark for frame, mark in marks.items() if chosen[np.abs(film.shots[1:, 0] - frame).argmin()]]


def _sources(data: Path, folder: Path) -> list[SourceScene]:
    generated = folder / "generated.mp4"
    return [
        *source_scenes(data / "video/ovsd_01.mp4", Film.load(data / "ovsd/ovsd_01.npz")),
        *source_scenes(data / "video/ovsd_05_first_100s.mp4", Film.load(data / "ovsd/ovsd_05.npz")),
        *source_scenes(generated, render_movie(generated, scenes=_GENERATED_SCENES)),
    ]


def _programme(folder: Path, sources: Callable[[], list[SourceScene]], seed: int) -> tuple[Film, Marks]:
    video, marks_file = folder / f"programme{seed}.mp4", folder / f"programme{seed}.json"
    if not marks_file.exists():
        chosen = np.random.default_rng(seed).choice(len(sources()), _STRETCHES, replace=False)
        marks_file.write_text(json.dumps(write_programme(video, [sources()[at] for at in chosen], seed)))
    marks = {int(frame): mark for frame, mark in json.loads(marks_file.read_text()).items()}
    film = labelled(video, list(marks))
    film.save(video.with_suffix(".npz"), overwrite=True)
    return film, marks


def _table(model: lgss_jax.SceneModel, films: Sequence[Film], marks: Sequence[Marks] = ()) -> None:
    rows = []
    for names in _CHOICES:
        results = [each.final for each in model.predict(film.with_modalities(names) for film in films)]
        scores = lgss_jax.score(results)
        row: dict[str, object] = {"modalities": ", ".join(names)}
        row |= {key: f"{scores[key]:.3f}" for key in (*_METRICS, "precision")}
        found = [mark for film, own in zip(results, marks, strict=False) for mark in found_marks(film, own)]
        given = [mark for own in marks for mark in own.values()]
        rows.append(row | {mark: f"{found.count(mark)} of {given.count(mark)}" for mark in MARKS if marks})
    print_markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--programmes", type=int, default=8)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    model, truth = lgss_jax.SceneModel.load(options.model), Film.load(options.data / "ovsd/ovsd_01.npz")
    starts = truth.shots[1:, 0][required_labels(truth) == 1]
    print("Big Buck Bunny")
    _table(model, [labelled(options.data / "video/ovsd_01.mp4", starts.tolist())])
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        sources = cache(lambda: _sources(options.data, Path(scratch)))
        seeds = range(options.first_seed, options.first_seed + options.programmes)
        films, marks = zip(*(_programme(folder, sources, seed) for seed in seeds), strict=True)
    print(f"{len(films)} programmes, {sum(map(len, films))} shots")
    _table(model, films, marks)


if __name__ == "__main__":
    main()
