"""Large data, all of it synthetic.

python -m benchmarks.scale streaming    # Needs 13 GB of disk.
python -m benchmarks.scale length
python -m benchmarks.scale prepare      # Needs 16 GB of disk.
"""

import argparse
import contextlib
import itertools
import json
import os
import pickle
import tempfile
from pathlib import Path

import numpy as np

import lgss_jax
from benchmarks.measure import in_new_process, lgss, median_seconds, print_markdown, run_command
from benchmarks.network import VISUAL
from benchmarks.training_clock import training_clock
from lgss_jax.data.film_ref import FilmRef

SHOTS = 1595  # MovieNet's mean.
_TIMED_DISPATCHES = 5


def training_rate(films: int, mode: str, folder: Path) -> dict[str, float]:
    """The features leave the page cache after each dispatch, as on a machine too small for them."""
    film = lgss_jax.synthetic_film(0, SHOTS, VISUAL)
    refs = [FilmRef(str(number), str(number), lambda: film) for number in range(films)]
    splits = {"train": refs, "val": [FilmRef("val", "val", lambda: lgss_jax.synthetic_film(1, 20, VISUAL))]}
    config, ticks = lgss_jax.load_config("paper", {"runtime.input": mode}), []
    with contextlib.closing(training_clock(config, folder, splits)) as clock:
        for tick in itertools.islice(clock, 2 + _TIMED_DISPATCHES):
            ticks.append((tick.epochs, tick.seconds))
            for path in folder.glob("stream/*"):
                with path.open("rb") as file:
                    os.fsync(file.fileno())
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    epochs, seconds = np.subtract(ticks[-1], ticks[1])
    size = films * sum(rows.nbytes for rows in film.features.values())
    return {"features, GB": size / 1e9, "boundaries/s": epochs * films * (SHOTS - 1) / seconds}


def streaming(folder: Path) -> None:
    cases = {"device": 40, "stream": 615}
    rows = [{"input": mode, **in_new_process(training_rate, n, mode, folder)} for mode, n in cases.items()]
    print_markdown([row | {"share": row["boundaries/s"] / rows[0]["boundaries/s"]} for row in rows])


def prediction_seconds(shots: int) -> dict[str, float]:
    from lgss_jax.data.schema import Schema
    from lgss_jax.models import LGSS
    from lgss_jax.training.step import initial_variables

    film = lgss_jax.synthetic_film(0, shots, VISUAL)
    schema, default = Schema.of(film), lgss_jax.SceneModel.load()
    model = lgss_jax.SceneModel(
        {}, LGSS(), initial_variables(LGSS(), tuple(schema.shapes.items()), 0), schema
    )
    draft, counted = model.draft(film), default.with_grouping(scenes=shots // 10)
    return {
        "network, s": median_seconds(lambda: model.draft(film), 1),
        "grouping, s": median_seconds(draft.group),
        "default model, s": median_seconds(lambda: list(default.predict([film])), 1),
        "with a set number of scenes, s": median_seconds(lambda: list(counted.predict([film])), 1),
    }


def length(_: Path) -> None:
    print_markdown([{"shots": n, **in_new_process(prediction_seconds, n)} for n in (1500, 15_000)])


def write_movienet(root: Path, films: int, shots: int, *, audio: bool = False) -> Path:
    """A folder in the layout of scene318. Its films are links to one film's files."""
    film = lgss_jax.synthetic_film(0, shots, {**VISUAL, **({"audio": (257, 90)} if audio else {})})
    names, one = [f"tt{number:07d}" for number in range(films)], root / "one"
    one.mkdir(parents=True)
    np.savetxt(one / "shot_movie318.txt", film.shots[:, [0, 1, 0, 0, 0]], "%d")
    np.savetxt(one / "label318.txt", list(enumerate(np.asarray(film.boundary))), "%04d %d")
    for name, folder in (("cast", "cast_feat"), ("action", "act_feat")):
        rows = {f"{shot:04d}": row for shot, row in enumerate(film.features[name])}
        (one / f"{folder}.pkl").write_bytes(pickle.dumps(rows))
    for name, folder in [("place", "place_feat"), ("audio", "aud_feat")][: 1 + audio]:
        (one / folder).mkdir()
        for shot, row in enumerate(film.features[name]):
            np.save(one / folder / f"shot_{shot:04d}.npy", row)
    for path, name in itertools.product(list(one.iterdir()), names):
        (root / path.stem).mkdir(exist_ok=True)
        (root / path.stem / f"{name}{path.suffix}").symlink_to(path)
    (root / "meta").mkdir()
    (root / "meta/split318.json").write_text(json.dumps({"train": names}))
    return root


def prepare(folder: Path) -> None:
    rows = []
    for films, shots, audio in ((318, SHOTS, False), (3, 4042, True)):  # 4,042: MovieNet's longest film.
        root = write_movienet(folder / str(films), films, shots, audio=audio)
        figures = run_command(lgss("prepare", "movie_scenes", root, "-o", root / "prepared"))
        rows.append({"films": films, "shots": films * shots, "spectrograms": audio, **figures})
    print_markdown(rows)


def main() -> None:
    parts = {part.__name__: part for part in (streaming, length, prepare)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=parts)
    with tempfile.TemporaryDirectory() as folder:
        parts[parser.parse_args().what](Path(folder))


if __name__ == "__main__":
    main()
