"""The MovieScenes builder, on generated files in each form that the dataset circulates in."""

import json
import pickle
import shutil

import numpy as np
import pytest
import tensorflow_datasets as tfds
from conftest import lgss
from dataset_helpers import DATA, films_in, names_by_split, write
from lgss_jax.datasets import _keyframes
from PIL import Image

from lgss_jax import InputError, prepare
from lgss_jax.features.encoders.pixels import open_picture
from lgss_jax.features.modalities import open_modalities

RANDOM = np.random.default_rng(0)
FILMS = ("tt1", "tt2", "tt3")
HUES = {"red": 0, "lime": 60, "blue": 120}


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


@pytest.fixture
def labels_only(movienet):
    """scene318 as it is downloaded."""
    for folder in movienet.glob("*_feat"):
        shutil.rmtree(folder)
    return movienet


def write_keyframes(folder, shots=(0, 1, 3, 4), films=FILMS):
    """Shot 1 is red, green and blue; the others are red."""
    for film in films:
        (folder / film).mkdir(parents=True, exist_ok=True)
        for shot in shots:
            for key, colour in enumerate(HUES if shot == 1 else ["red"] * 3):
                Image.new("RGB", (32, 24), colour).save(folder / film / f"shot_{shot:04d}_img_{key}.jpg")


def write_bassl_annotations(folder):
    for split, film in zip(("train", "val", "test"), FILMS, strict=True):
        shots = [
            {"video_id": film, "shot_id": f"{shot:04d}", "num_shot": 5, "boundary_label": label}
            for shot, label in enumerate([0, 1, -1, 0, 1])
        ]
        write(folder / f"anno.{split}.ndjson", "\r\n".join(map(json.dumps, shots)))


def write_masrc(folder, films=FILMS):
    for offset, name in ((0, "ImageNet_shot.pkl"), (10, "Places_shot.pkl")):
        rows = {f"{shot:04d}": np.full(6, offset + shot, np.float32) for shot in (4, 0, 1, 3)}
        write(folder / name, pickle.dumps(dict.fromkeys([*films, "tt9"], rows)))


def test_labels_alone_say_that_they_have_no_features(labels_only, tmp_path, caplog):
    statistics = prepare("movie_scenes", labels_only, tmp_path / "out")
    assert (statistics["modalities"], statistics["scenes"]) == ("none", 9)
    assert "no features found" in caplog.text
    with pytest.raises(InputError, match="holds no place in the form released or masrc or keyframes"):
        prepare("movie_scenes", labels_only, tmp_path / "other", modalities=["place"])


@pytest.mark.parametrize("labels", ["label318", "."])
def test_label_files_beside_keyframes_need_no_other_file(labels_only, tmp_path, labels, caplog):
    source = tmp_path / "in"
    shutil.copytree(labels_only / "label318", source / labels)
    write_keyframes(source / "240P_frames")
    statistics = prepare("movie_scenes", source, tmp_path / "out", modalities=["colour"])
    assert (statistics["films_with_assumed_shot_lengths"], statistics["hours"]) == (3, None)
    assert "no split318.json" in caplog.text and "no shot lists" in caplog.text
    assert names_by_split(tmp_path / "out") == {"films": list(FILMS)}
    film = films_in(tmp_path / "out")["tt1"]
    assert film.boundary.tolist() == [0, 1, 1, 0]
    assert film.mask("colour").tolist() == [True, True, False, True, True]
    np.testing.assert_allclose(film.features["colour"][:2, list(HUES.values())], [[1, 0, 0], [1 / 3] * 3])


@pytest.mark.parametrize(
    ("source", "media", "remove"),
    [
        (".", None, None),
        (".", None, "scene318/label318"),
        ("anno", "240P_frames", None),
        ("scene318", ".", None),
    ],
)
def test_bassl_layout_has_real_shots(labels_only, tmp_path, source, media, remove):
    write_keyframes(tmp_path / "240P_frames")
    write_bassl_annotations(tmp_path / "anno")
    if remove:
        shutil.rmtree(tmp_path / remove)
    options = {"media": tmp_path / media} if media else {}
    prepare("movie_scenes", tmp_path / source, tmp_path / "out", modalities=["colour"], **options)
    assert names_by_split(tmp_path / "out") == {"train": ["tt1"], "val": ["tt2"], "test": ["tt3"]}
    film = films_in(tmp_path / "out")["tt2"]
    assert film.shots.tolist() == [[10 * shot, 10 * shot + 9] for shot in range(5)]
    assert film.boundary.tolist() == [0, 1, 1, 0]


def test_bassl_annotations_beside_the_films_folders(tmp_path):
    write_keyframes(tmp_path / "in", shots=(0, 1))
    write_bassl_annotations(tmp_path / "in")
    prepare("movie_scenes", tmp_path / "in", tmp_path / "out", modalities=["colour"], mask_unsure=True)
    assert films_in(tmp_path / "out")["tt3"].boundary.tolist() == [0, 1, -1, 0]


def test_keyframes_resume_and_notice_a_changed_file(labels_only, tmp_path, monkeypatch):
    write_keyframes(tmp_path / "240P_frames")
    damaged = write(tmp_path / "240P_frames/tt2/shot_0004_img_2.jpg", "not a picture")
    monkeypatch.setattr(_keyframes, "_BLOCK_SHOTS", 2)
    with pytest.raises(InputError, match=r"shot_0004_img_2\.jpg: not a picture"):
        prepare("movie_scenes", tmp_path, tmp_path / "out", modalities=["colour"])

    damaged.unlink()
    Image.new("RGB", (40, 24), "blue").save(tmp_path / "240P_frames/tt1/shot_0003_img_0.jpg")
    opened = []
    monkeypatch.setattr(_keyframes, "open_picture", lambda path: opened.append(path) or open_picture(path))
    prepare("movie_scenes", tmp_path, tmp_path / "out", modalities=["colour"])
    shots = {(path.parent.name, int(path.name[5:9])) for path in opened}
    assert shots == {("tt1", 3), ("tt2", 4), ("tt3", 0), ("tt3", 1), ("tt3", 3), ("tt3", 4)}
    films = films_in(tmp_path / "out")
    np.testing.assert_allclose(films["tt1"].features["colour"][3, [0, 120]], [2 / 3, 1 / 3])
    np.testing.assert_equal(films["tt2"].features["colour"], films["tt3"].features["colour"])


def test_keyframes_through_a_resnet_win_over_stored_features_when_asked(movienet, tmp_path, toy_weights):
    write_keyframes(tmp_path / "240P_frames")
    weights = {"entity": toy_weights["entity"]}
    prepare("movie_scenes", tmp_path, tmp_path / "out", modalities=["entity"], weights=weights, max_films=1)
    [entity] = open_modalities(["entity"], weights)
    pictures = [open_picture(path) for path in (tmp_path / "240P_frames/tt1").glob("shot_0001_*")]
    expected = np.mean([entity.describe([[picture]])[0] for picture in pictures], axis=0)
    film = films_in(tmp_path / "out")["tt1"]
    np.testing.assert_allclose(film.features["entity"][1], expected, rtol=1e-2, atol=1e-3)
    assert film.encoders == {"entity": entity.encoder}


@pytest.mark.parametrize("options", [{"form": "masrc"}, {"modalities": ["entity", "place"]}])
def test_masrc_pickles(movienet, tmp_path, options):
    write_masrc(tmp_path)
    assert prepare("movie_scenes", tmp_path, tmp_path / "out", **options)["form"] == "masrc"
    film = films_in(tmp_path / "out")["tt3"]
    assert {name: rows[:, 0].tolist() for name, rows in film.features.items()} == {
        "entity": [0, 1, 0, 3, 4],
        "place": [10, 11, 0, 13, 14],
    }
    assert film.mask("entity").tolist() == [True, True, False, True, True]


def test_a_film_with_no_features_is_refused_or_left_out(labels_only, tmp_path):
    write_masrc(tmp_path, films=["tt1", "tt3"])
    with pytest.raises(InputError, match=r"no features or keyframes for 1 film\(s\), such as 'tt2'"):
        prepare("movie_scenes", tmp_path, tmp_path / "out")
    assert prepare("movie_scenes", tmp_path, tmp_path / "out", skip_missing=True)["films_left_out"] == 1
    assert names_by_split(tmp_path / "out") == {"train": ["tt1"], "test": ["tt3"]}


def test_masrc_pickles_need_labels(tmp_path):
    write_masrc(tmp_path)
    with pytest.raises(InputError, match="holds no labels"):
        prepare("movie_scenes", tmp_path, tmp_path / "out")


def test_shot_lengths_are_never_assumed_for_only_some_films(movienet, tmp_path):
    (movienet / "shot_movie318/tt2.txt").unlink()
    with pytest.raises(InputError, match=r"shot_movie318/tt2\.txt: no such file"):
        prepare("movie_scenes", movienet, tmp_path / "out")
