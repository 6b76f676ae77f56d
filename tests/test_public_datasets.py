"""The builders, on generated files in each dataset's layout."""

import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from conftest import lgss
from PIL import Image

import lgss_jax
from lgss_jax import Film, InputError, prepare, synthetic_film
from lgss_jax.data.splits import find_films
from lgss_jax.support.pickles import load_pickle

DATA = Path(__file__).with_name("data")
RANDOM = np.random.default_rng(0)


def films_in(folder):
    return {ref.name: ref.load() for refs in find_films(folder).values() for ref in refs}


@pytest.fixture
def movienet(tmp_path):
    root = tmp_path / "scene318"
    for folder in ("meta", "label318", "shot_movie318", "cast_feat", "act_feat"):
        (root / folder).mkdir(parents=True)
    (root / "meta/split318.json").write_text(
        json.dumps({"train": ["tt1"], "val": ["tt2"], "test": ["tt3"], "all": []})
    )
    for name, label_rows in (("tt1", 4), ("tt2", 5), ("tt3", 3)):
        (root / f"shot_movie318/{name}.txt").write_text(
            "".join(f"{n}0 {n}9 {n}2 {n}5 {n}7\n" for n in range(5))
        )
        rows = [f"{shot:04d} {label}" for shot, label in enumerate([0, 1, -1, 0, 1][:label_rows])]
        (root / f"label318/{name}.txt").write_text("\n".join(rows))
        for folder, shape in (("place_feat", 2048), ("aud_feat", (257, 90))):
            (root / folder / name).mkdir(parents=True)
            for shot in (0, 1, 3, 4):
                np.save(root / folder / name / f"shot_{shot:04d}.npy", RANDOM.random(shape, np.float32))
        people = {"0000": [np.ones(512), 3 * np.ones(512)], "0001": []}
        (root / f"cast_feat/{name}.pkl").write_bytes(pickle.dumps(people, protocol=2))
        (root / f"act_feat/{name}.pkl").write_bytes(
            pickle.dumps({f"{n:04d}": RANDOM.random(512) for n in range(5)})
        )
    return root


def test_movie_scenes(movienet, tmp_path):
    statistics = json.loads(
        lgss("prepare", "movie_scenes", movienet, "-o", tmp_path / "out", "--json").stdout
    )
    assert [
        statistics[key] for key in ("videos", "shots", "scenes", "masked_place_shots", "masked_cast_shots")
    ] == [3, 15, 9, 3, 12]
    films = films_in(tmp_path / "out")
    assert [film.boundary.tolist() for film in films.values()] == [[0, 1, 1, 0], [0, 1, 1, 0], [0, 1, 1, -1]]
    assert films["tt1"].features["cast"][:2, 0].tolist() == [2, 0]
    np.testing.assert_equal(
        films["tt2"].features["audio"][3], np.load(movienet / "aud_feat/tt2/shot_0003.npy")
    )


def test_movie_scenes_through_tfds_with_some_modalities(movienet, tmp_path):
    import lgss_jax.datasets  # noqa: F401

    shutil.rmtree(movienet / "aud_feat")
    builder = tfds.builder("movie_scenes", data_dir=tmp_path / "out", mask_unsure=True)
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(manual_dir=movienet))
    [example] = tfds.builder("movie_scenes", data_dir=tmp_path / "out").as_data_source("train")
    assert sorted(example["features"]) == ["action", "cast", "place"] and example["boundary"][2] == -1
    assert "Rao" in builder.info.citation


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("label318/tt3.txt", None, r"label318/tt3\.txt: no such file"),
        ("label318/tt3.txt", "0000 0\n0009 1", r"tt3\.txt: labels shot 9, beyond the last"),
        ("place_feat/tt3/shot_0001.npy", np.zeros(7), r"tt3/shot_0001\.npy: has width \(7,\)"),
        ("meta/split318.json", '{"train": ["tt1"], "test": ["tt1"]}', "film 'tt1' is also at"),
    ],
)
def test_faults_are_named_and_leave_no_dataset(movienet, tmp_path, path, content, message):
    (movienet / path).unlink()
    if isinstance(content, str):
        (movienet / path).write_text(content)
    elif content is not None:
        np.save(movienet / path, content)
    with pytest.raises(InputError, match=message):
        prepare("movie_scenes", movienet, tmp_path / "out")
    assert not list(tmp_path.rglob("dataset_info.json"))


def test_eluvio(tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(DATA / "eluvio.pkl", tmp_path / "in/tt7.pkl")
    prepare("movie_scenes", tmp_path / "in", tmp_path / "out")
    film = films_in(tmp_path / "out")["tt7"]
    assert (film.shots.tolist(), film.boundary.tolist()) == ([[0, 9], [10, 19], [20, 29]], [0, 1])
    assert film.features["audio"].tolist() == [[0, 1], [2, 3], [4, 5]]


def test_bassl(tmp_path):
    (tmp_path / "in/tt1").mkdir(parents=True)
    rows = [
        {"video_id": "tt1", "shot_id": f"{n:04d}", "num_shot": 4, "boundary_label": n % 2} for n in range(4)
    ]
    (tmp_path / "in/anno.train.ndjson").write_text("\n".join(map(json.dumps, rows)))
    for shot, colour in ((0, "red"), (1, "red"), (3, "blue")):
        Image.new("RGB", (32, 24), colour).save(tmp_path / f"in/tt1/shot_{shot:04d}_img_1.jpg")
    prepare("movie_scenes", tmp_path / "in", tmp_path / "out", modalities=["colour"])
    film = films_in(tmp_path / "out")["tt1"]
    assert (film.boundary.tolist(), film.mask("colour").tolist()) == ([0, 1, 0], [True, True, False, True])
    assert film.features["colour"].argmax(axis=1).tolist() == [0, 0, 0, 120]


@pytest.mark.parametrize("name", ["bbc", "ovsd"])
def test_annotations_give_the_labels_of_the_feature_files(shared, tmp_path, name):
    prepare(name, shared / "data", tmp_path)
    films = films_in(tmp_path)
    assert len(films) == len(list(shared.glob(f"data/{name}/*.npz")))
    for film in films.values():
        np.testing.assert_equal(film.boundary, Film.load(shared / f"data/{name}/{film.name}.npz").boundary)


@pytest.mark.parametrize(
    "template", ["{}\t{}\n{}\t{}", "\ufeff{} {}\r\n\r\n{} {}\r\n", "first,last\n{},{}\n{},{}\n"]
)
def test_rai_from_a_video_counts_from_one_and_snaps(movie, tmp_path, template):
    (tmp_path / "in").mkdir()
    shutil.copy(movie[0], tmp_path / "in/3.mp4")
    start, end = movie[1].shots[6, 0], movie[1].shots[-1, 1]
    (tmp_path / "in/scenes_3.txt").write_text(template.format(1, start - 5, start, end + 1), newline="")
    statistics = prepare("rai", tmp_path / "in", tmp_path / "out", modalities=["colour"])
    assert np.flatnonzero(films_in(tmp_path / "out")["rai_3"].boundary).tolist() == [5]
    assert statistics["longest_move_in_frames"] == 1


def test_bbc_annotators_and_faults(tmp_path):
    source = tmp_path / "in"
    synthetic_film(0, 10).save(source / "bbc_01.npz")
    for annotator, text in enumerate(["0,4,10", "0,\r\n7, 10\r\n", "0,4,11"]):
        (source / f"annotations/scenes/annotator_{annotator}").mkdir(parents=True)
        (source / f"annotations/scenes/annotator_{annotator}/01_From_Pole_to_Pole.txt").write_text(text)
    prepare("bbc", source, tmp_path / "out", annotator=1)
    assert np.flatnonzero(films_in(tmp_path / "out")["01_From_Pole_to_Pole"].boundary).tolist() == [6]
    with pytest.raises(InputError, match="shot 11 lies beyond"):
        prepare("bbc", source, tmp_path / "other", annotator=2)
    (source / "film_scenes.txt").write_text("0 10")
    with pytest.raises(InputError, match=r"film_scenes\.txt: no video or feature file"):
        prepare("ovsd", source, tmp_path / "other")


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    data = pickle.dumps({"0000": Payload(str(tmp_path / "ran"))})
    (tmp_path / "plain.pkl").write_bytes(data)
    with zipfile.ZipFile(tmp_path / "torch.pth", "w") as archive:
        archive.writestr("archive/data.pkl", data)
    for name in ("plain.pkl", "torch.pth"):
        with pytest.raises(InputError, match=f"{name}: refused: it needs posix.mkdir"):
            load_pickle(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["zip.pth.tar", "legacy.pth.tar"])
def test_both_pytorch_formats(name):
    contents = load_pickle(DATA / name)
    assert contents["epoch"] == 3
    np.testing.assert_equal(contents["state_dict"]["view"], np.arange(12, dtype="f").reshape(3, 4).T[1:])


@pytest.mark.parametrize("is_zip", [True, False])
def test_the_official_checkpoint(shared, tmp_path, is_zip):
    torch = pytest.importorskip("torch")
    golden = np.load(shared / "golden/model.npz")
    state = {
        key.removeprefix("state/"): torch.tensor(golden[key]).float()
        for key in golden
        if key.startswith("state/")
    }
    torch.save(
        {"state_dict": state, "epoch": 1},
        tmp_path / "model_best.pth.tar",
        _use_new_zipfile_serialization=is_zip,
    )
    lgss("import-checkpoint", tmp_path / "model_best.pth.tar", "--workdir", tmp_path / "run")
    model = lgss_jax.SceneModel.load(tmp_path / "run")
    features = {name: golden[f"input/{name}"][None, :13] for name in model.schema.shapes}
    logits = model.module.apply(
        model.variables, features, {name: np.ones((1, 13), bool) for name in features}
    )
    np.testing.assert_allclose(logits[0], golden["logits"][:10], atol=1e-5)
