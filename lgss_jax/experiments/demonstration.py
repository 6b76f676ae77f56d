"""The main job from end to end on generated data, offline."""

import itertools
from pathlib import Path

from lgss_jax.config import load_config
from lgss_jax.data.prepared import prepare
from lgss_jax.errors import InputError
from lgss_jax.exports.comparison import draw_comparison
from lgss_jax.exports.formats import export
from lgss_jax.film import Film
from lgss_jax.metrics import Result
from lgss_jax.segmentation import segment
from lgss_jax.support.progress import log
from lgss_jax.synthetic.features import synthetic_film
from lgss_jax.synthetic.movie import render_movie
from lgss_jax.training.evaluation import evaluate
from lgss_jax.training.run import train

_FILMS = {"train": range(16), "val": range(16, 20), "test": range(20, 24)}


def demo(output: str | Path | None = None) -> Result:
    """Generates films, builds a dataset, trains, groups, evaluates and draws; then segments a short film.

    The folder is `output`, or else the first free one of lgss-demo, lgss-demo-2 and so on.

    Returns:
      What `evaluate` gives, with the short film's scenes under "movie", and the "picture" and "report".

    Raises:
      InputError: If `output` is not empty.
    """
    names = itertools.chain(["lgss-demo"], (f"lgss-demo-{number}" for number in itertools.count(2)))
    folder = Path(output or next(name for name in names if not Path(name).exists()))
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder}: is not empty; choose a new folder")
    log.info("Generating synthetic films in %s", folder)
    for split, seeds in _FILMS.items():
        for film in (synthetic_film(seed, shots=130 + 5 * seed) for seed in seeds):
            film.save(folder / "films" / split / f"{film.name}.npz")
    dataset = prepare("feature_files", folder / "films", folder / "dataset")
    train(load_config("demo", {"data.path": dataset["path"]}), folder / "run")
    result = evaluate(folder / "run")
    predictions = [Film.load(path) for path in sorted(Path(result["predictions"], "final").glob("*.npz"))]
    draw_comparison(predictions, folder / "scenes.png", "Predicted and true scenes of synthetic test films")
    log.info("Rendering a short film, and finding its scenes by colour with the shipped model")
    render_movie(folder / "movie.mp4")
    scenes = segment(folder / "movie.mp4", modalities=["colour"])
    [report] = export(scenes, folder, ["html"])
    files = {"picture": str(folder / "scenes.png"), "report": str(report)}
    return {**result, "data": "synthetic", "movie": scenes.as_record(), **files}
