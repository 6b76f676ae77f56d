"""The default model's accuracy on other backbones, on fewer modalities, and from pixels.

python -m benchmarks.default_model DATA CROSSVAL

CROSSVAL is the workdir of `lgss crossval --config=default`. Each film is scored only by the models that
had it as a test film. DATA holds ovsd/, bbc/, ovsd-other-backbones/ and video/ovsd_01.mp4.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from lgss_jax.datasets._labelled_media import snap

import lgss_jax
from benchmarks.measure import print_markdown
from lgss_jax.experiments.crossval import over_seeds
from lgss_jax.film import Film
from lgss_jax.metrics import required_labels
from lgss_jax.training.workdir import read_record

_METRICS = ("ap", "f1", "miou")
_EXTRAS = (["cast"], ["action"], ["audio"], ["speech", "background"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("crossval", type=Path)
    options = parser.parse_args()
    seeds = [
        {
            name: model
            for run in seed.glob("fold*")
            for model in [lgss_jax.SceneModel.load(run)]
            for name in read_record(run)["films"]["test"]
        }
        for seed in sorted(options.crossval.glob("seed*"))
    ]

    def row(label: str, films: list[Film]) -> dict[str, Any]:
        results = [lgss_jax.score(next(models[f.name].predict([f])).final for f in films) for models in seeds]
        summary = over_seeds(results)
        spreads = {key: f"{summary[key]:.3f} ± {np.float64(summary['spread'][key]):.3f}" for key in _METRICS}
        return {"features": label, "films": len(films), **spreads}

    def load(pattern: str) -> list[Film]:
        return [Film.load(path) for path in sorted(options.data.glob(pattern))]

    usual = {film.name: film for film in load("bbc/*.npz") + load("ovsd/*.npz")}
    rows = [
        row(f"{name} alone", [f.with_modalities((name,)) for f in usual.values()])
        for name in ("place", "colour")
    ]
    for folder in sorted(options.data.glob("ovsd-other-backbones/*")):
        others = load(f"ovsd-other-backbones/{folder.name}/*.npz")
        rows += [row(f"backbone {folder.name}", others), row("VGG19", [usual[f.name] for f in others])]
    print_markdown(rows)

    truth, video = usual["ovsd_01"], options.data / "video/ovsd_01.mp4"
    starts = truth.shots[1:, 0][required_labels(truth) == 1]
    film = lgss_jax.extract(video, ["place", "colour", *(name for names in _EXTRAS for name in names)])
    film = film.replace(boundary=snap(starts, film.shots)[0])
    subsets = [
        ["colour"],
        ["place"],
        *(["place", "colour", *names] for names in ([], *_EXTRAS)),
        [*film.features],
    ]
    rows = [row(", ".join(names), [film.with_modalities(tuple(names))]) for names in subsets]
    every_shot = lgss_jax.score([film.replace(scores=np.ones(len(film) - 1))])
    print_markdown([*rows, {"features": "every shot a scene", **{key: every_shot[key] for key in _METRICS}}])


if __name__ == "__main__":
    main()
