"""`lgss prepare arrays`: one set of films, saved in the ways that people save them."""

import io
import json
import pickle
import shutil

import h5py
import numpy as np
import pytest
from dataset_helpers import DATA, films_in, names_by_split, write

from lgss_jax import InputError, prepare

PLACE = {"a": np.arange(8.0).reshape(4, 2), "b": np.arange(10.0, 16).reshape(3, 2)}
BOTH = {film: {"place": rows, "sound": -rows} for film, rows in PLACE.items()}
LABELS = {"a": [0, 1, -1], "b": [1, 0]}


def save(path, value):
    """Writes nested dicts of arrays in the format that the suffix names."""
    buffer = io.BytesIO()
    if path.suffix == ".txt":
        np.savetxt(buffer, value, fmt="%d")
    elif path.suffix == ".npy":
        np.save(buffer, value)
    elif path.suffix == ".npz":
        np.savez(buffer, **value)
    elif path.suffix == ".pkl":
        pickle.dump(value, buffer)
    else:
        with h5py.File(buffer, "w") as file:
            fill(file, value)
    write(path, buffer.getvalue())


def fill(group, values):
    for key, value in values.items():
        if isinstance(value, dict):
            fill(group.create_group(key), value)
        else:
            group[key] = value


def per_film(pattern, values):
    return {pattern.format(film): value for film, value in values.items()}


def build(tmp_path, files, **options):
    for name, value in files.items():
        if isinstance(value, str | bytes):
            write(tmp_path / "in" / name, value)
        else:
            save(tmp_path / "in" / name, value)
    prepare("arrays", tmp_path / "in", tmp_path / "out", **options)
    return films_in(tmp_path / "out")


TEXTS = per_film("labels/{}.txt", LABELS)
PLAIN = TEXTS | per_film("{}.npy", PLACE)
SOUND = {film: -rows for film, rows in PLACE.items()}
BY_SHOT = {film: {f"{n:04d}": row for n, row in enumerate(rows)} for film, rows in PLACE.items()}
WITH_LABELS = {film: BOTH[film] | {"labels": LABELS[film]} for film in BOTH}


@pytest.mark.parametrize(
    ("files", "modalities"),
    [
        (PLAIN, "features"),
        (per_film("{}.txt", LABELS) | per_film("{}.npy", PLACE) | {"README.txt": "Hello"}, "features"),
        (per_film("{}_labels.txt", LABELS) | per_film("{}_features.npy", PLACE), "features"),
        (per_film("labels/bbc/{}.npy", LABELS) | per_film("features/bbc/{}.npy", PLACE), "features"),
        (TEXTS | per_film("place/{}.npy", PLACE) | per_film("sound/{}.npy", SOUND), "place sound"),
        (TEXTS | per_film("{}_place.npy", PLACE) | per_film("{}/sound.npy", SOUND), "place sound"),
        (TEXTS | {"place.h5": PLACE, "sound.hdf5": SOUND}, "place sound"),
        (TEXTS | {"clip.h5": per_film("{}.mp4", PLACE)}, "clip"),
        (TEXTS | {"movies.h5": BOTH}, "place sound"),
        (TEXTS | {"features.h5": {"place": PLACE, "sound": SOUND}}, "place sound"),
        (TEXTS | per_film("{}.h5", BOTH), "place sound"),
        (TEXTS | {"place.pkl": BY_SHOT}, "place"),
        (per_film("{}.npz", WITH_LABELS), "place sound"),
        ({"all.pkl": WITH_LABELS}, "place sound"),
        (TEXTS | {"mine.pt": (DATA / "features.pt").read_bytes()}, "place sound"),
    ],
)
def test_layouts_give_the_same_films(tmp_path, files, modalities):
    films = build(tmp_path, files)
    assert list(films) == ["a", "b"]
    for name, film in films.items():
        assert film.boundary.tolist() == LABELS[name]
        np.testing.assert_equal(
            film.features, dict(zip(modalities.split(), BOTH[name].values(), strict=False))
        )


@pytest.mark.parametrize(
    "text",
    [
        "0\n1\n-1",
        "0\n1\n-1\n1\n",
        "0,1,-1\n",
        "\ufefflabel\r\n0\r\n\r\n1\r\n-1\r\n0\r\n",
        "0.000000000000000000e+00\n1.000000000000000000e+00\n-1.000000000000000000e+00\n",
        "Label,shot,note\n1,1,checked\n0,0,checked\n",
        "first_frame,last_frame,boundary\n0,9,0\n10,19,1\n20,29,-1\n30,39,1\n",
        "0000 0\n0001 1\n0002 -1\n0003 1",
        "shot;label\n1;1\n0;0\n",
    ],
)
def test_label_files(tmp_path, text):
    assert build(tmp_path, PLAIN | {"labels/a.txt": text})["a"].boundary.tolist() == [0, 1, -1]


def test_labels_that_mark_starts_are_not_read_one_shot_late(tmp_path):
    files = PLAIN | {"labels/a.txt": [1, 0, 1, 0], "labels/b.txt": [1, 1, 0]}
    with pytest.raises(InputError, match="--label-marks start"):
        build(tmp_path, files)
    assert build(tmp_path, files, label_marks="start")["a"].boundary.tolist() == [0, 1, 0]
    shutil.rmtree(tmp_path / "out")
    assert build(tmp_path, files, label_marks="end")["a"].boundary.tolist() == [1, 0, 1]


def test_labels_under_another_name_do_not_become_features(tmp_path, caplog):
    extras = {"y": np.ones((4, 1)), "one_hot": np.eye(4, 2, dtype=int), "scores": np.ones(4)}
    films = build(tmp_path, TEXTS | {"a.npz": {"place": PLACE["a"]} | extras, "b.npz": {"place": PLACE["b"]}})
    assert list(films["a"].features) == ["place"]
    assert "Leaving out 3 file(s) or array(s)" in caplog.text


def test_one_hot_labels_do_not_become_features(tmp_path):
    labels = (np.arange(40) % 7 == 3).astype(int)
    files = {"labels/a.npy": labels, "target/a.npy": np.eye(2)[labels]}
    with pytest.raises(InputError, match=r"target/a\.npy: holds the labels"):
        build(tmp_path, files)


def test_shots_and_labels_from_other_folders(tmp_path):
    shots = {"a": [[0, 4], [5, 9], [12, 20], [21, 49]], "b": [[0, 1], [2, 3], [4, 5]]}
    for name, value in (per_film("cuts/{}.txt", shots) | per_film("truth/{}.txt", LABELS)).items():
        save(tmp_path / name, value)
    files = per_film("{}.npy", PLACE)
    film = build(tmp_path, files, labels=tmp_path / "truth", shots=tmp_path / "cuts", fps=25)["a"]
    assert (film.shots.tolist(), film.boundary.tolist(), film.seconds[-1, 1]) == (shots["a"], LABELS["a"], 2)


def test_shot_lists_from_lgss_shots(tmp_path):
    def record(rows):
        return json.dumps({"shots": [{"first_frame": n, "last_frame": n} for n in range(len(rows))]})

    files = PLAIN | {f"{film}.shots.json": record(rows) for film, rows in PLACE.items()}
    assert build(tmp_path, files)["b"].shots.tolist() == [[0, 0], [1, 1], [2, 2]]


@pytest.mark.parametrize(
    "files",
    [
        TEXTS | {"train/a.npy": PLACE["a"], "Validation/b.npy": PLACE["b"]},
        TEXTS | {"train_features.h5": {"a": PLACE["a"]}, "features_val.h5": {"b": PLACE["b"]}},
        PLAIN | {"split.json": json.dumps({"train": ["a"], "val": ["b"], "all": ["a", "b"]})},
        PLAIN | {"splits/train.txt": "a\r\n\r\n", "splits/val.txt": "b.npy"},
    ],
)
def test_splits(tmp_path, files):
    build(tmp_path, files)
    assert names_by_split(tmp_path / "out") == {"train": ["a"], "val": ["b"]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels/a.txt": [0, 1]}, r"a\.txt: has 2 labels, but the 4 shots of .*a\.npy need 4 or 3"),
        ({"labels/a.txt": [0, 1, 2, 2]}, r"a\.txt: shot 2 has label 2"),
        ({"labels/a.txt": "1 0\n2 1\n3 0"}, "shots count from 0"),
        ({"labels/a.txt": [-1, 1, -1], "labels/b.txt": [-1, 1]}, "no film has a label 0"),
        ({"labels/a.txt": ""}, r"a\.txt: has 0 labels"),
        ({"labels/c.txt": [0]}, "no features .* such as 'c'"),
        ({"c.npy": PLACE["a"]}, "no labels .* such as 'c'"),
        ({"a_2.npy": PLACE["a"]}, "no labels .* such as 'a_2'"),
        ({"sound/a.npy": SOUND["a"]}, "'sound', which film 'b' lacks"),
        ({"shots/a.txt": "0 1\n2 3\n4 5\n6 7"}, "film 'b' has none"),
        (per_film("shots/{}.txt", {"a": "0 1\n2 3", "b": "0 1"}), r"shots/a\.txt.* has 4 rows for 2 shots"),
        ({"b.npy": np.ones((3, 5))}, r"b\.npy: modality 'features' has width 5, but .*a\.npy has 2"),
        ({"b.npy": np.full((3, 2), np.nan)}, r"b\.npy: .*NaN"),
        ({"b.npy": {"pickled": PLACE["b"]}}, r"b\.npy: .*holds Python objects"),
        ({"more.pkl": {"b": io.StringIO()}}, r"more\.pkl: refused"),
        ({"more.h5": "text"}, r"more\.h5: .*not an HDF5 file"),
        ({"split.json": '{"train": ["a", "b"], "test": ["a"]}'}, "film 'a' is also at"),
    ],
)
def test_faults_are_named_and_leave_no_dataset(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        build(tmp_path, PLAIN | change)
    assert not list(tmp_path.rglob("dataset_info.json"))


def test_incomplete_films_and_modalities_can_be_left_out(tmp_path):
    files = PLAIN | {"c.npy": PLACE["a"], "labels/d.txt": [0], "sound/a.npy": SOUND["a"]}
    films = build(tmp_path, files, skip_missing=True, modalities=["features"])
    assert {name: list(film.features) for name, film in films.items()} == {
        "a": ["features"],
        "b": ["features"],
    }
