"""Small generated stand-ins for the files that the docs tell a reader to bring."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
from dataset_helpers import DATA, write
from PIL import Image
from search_media import card, write_cards, write_subrip

from lgss_jax import synthetic_film

# Those of the official checkpoint in tests/data. All films have one shape, so that they share compilations.
_WIDTHS = {"place": 48, "cast": 24, "action": 20}
_SHOTS = 96
_LABELLERS = ("ann", "bo", "cy", "dee", "ed")


def write_inputs(folder: Path, movie: Path, truth):
    """`truth` has the shots of `movie`. sources/NAME is the SOURCE of the dataset builder NAME."""
    films = [synthetic_film(seed, _SHOTS, _WIDTHS, noise=0.3) for seed in range(9)]
    for name, chosen in {"FOLDER": films[:6], "DATA": films[:6], "OTHER": films[6:]}.items():
        for film in chosen:
            film.save(folder / name / f"{film.name}.npz")
    for labeller in _LABELLERS:
        films[0].save(folder / labeller / "film.npz")
    _write_videos(folder, movie, truth)
    _write_queries(folder)
    _write_movienet(folder / "sources/movie_scenes", films[:6])
    _write_arrays(folder / "sources/arrays", films[:6])
    _write_ovsd(folder / "sources/ovsd", films[:3])
    _write_official_checkpoint(folder / "model_best.pth.tar")


def film_with_plain_scenes(seed):
    """A scene's shots are one point plus noise, which a small model learns in a hundred steps."""
    film, random = synthetic_film(seed, 500, {"place": 16}), np.random.default_rng(seed)
    points, noise = random.standard_normal((2, *film.features["place"].shape), np.float32)
    scene_of_shot = np.cumsum([0, *film.boundary])
    return film.replace(features={"place": points[scene_of_shot] + 0.5 * noise})


def _write_videos(folder, movie, truth):
    shutil.copy(movie, folder / "film.mp4")
    write_cards(folder / "other.mp4", range(4))
    np.savetxt(folder / "true_shots.txt", truth.shots, fmt="%d")
    (folder / "videos/day1").mkdir(parents=True)
    shutil.copy(folder / "other.mp4", folder / "videos")
    shutil.copy(movie, folder / "videos/day1/film.mp4")
    write_subrip(folder / "videos/day1/film.srt", (1, 3, "Good morning!"), (26, 28, "The forest is on fire."))


def _write_queries(folder):
    Image.fromarray(card(0)).save(folder / "photo.jpg")
    write(folder / "topics.jsonl", json.dumps({"id": "1", "words": "good morning"}))
    write(folder / "qrels.txt", "1 0 film#1 1\n")


def _write_movienet(root, films):
    names = [film.name for film in films]
    splits = {"train": names[0::3], "val": names[1::3], "test": names[2::3]}
    write(root / "meta/split318.json", json.dumps(splits))
    for film in films:
        write(root / f"label318/{film.name}.txt", _rows(enumerate(film.boundary)))
        write(root / f"shot_movie318/{film.name}.txt", _rows((a, b, a, a, b) for a, b in film.shots))
        cast = {f"{shot:04d}": [row] for shot, row in enumerate(film.features["cast"])}
        action = {f"{shot:04d}": row for shot, row in enumerate(film.features["action"])}
        write(root / f"cast_feat/{film.name}.pkl", pickle.dumps(cast))
        write(root / f"act_feat/{film.name}.pkl", pickle.dumps(action))
        for kind in ("place_feat", "240P_frames"):
            (root / kind / film.name).mkdir(parents=True)
        for shot, row in enumerate(film.features["place"]):
            np.save(root / f"place_feat/{film.name}/shot_{shot:04d}.npy", row)
        # The shots that have no keyframe are masked.
        Image.fromarray(card(0)).save(root / f"240P_frames/{film.name}/shot_0000_img_0.jpg")


def _write_arrays(root, films):
    for film in films:
        write(root / f"labels/{film.name}.txt", _rows(film.boundary[:, None]))
        write(root / f"shots/{film.name}.txt", _rows(film.shots))
        for modality, rows in film.features.items():
            (root / modality).mkdir(exist_ok=True)
            np.save(root / modality / f"{film.name}.npy", rows)


def _write_ovsd(root, films):
    for film in films:
        film.replace(boundary=None).save(root / f"{film.name}.npz")
        scenes = np.split(film.shots, np.flatnonzero(film.boundary) + 1)
        write(root / f"{film.name}_scenes.txt", _rows((shots[0, 0], shots[-1, 1]) for shots in scenes))


def _write_official_checkpoint(path):
    golden = np.load(DATA / "official_model.npz")
    state = {key.removeprefix("state/"): golden[key] for key in golden if key.startswith("state/")}
    write(path, pickle.dumps({"state_dict": state}))


def _rows(rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)
