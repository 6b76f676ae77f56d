"""The builders of BBC, OVSD and RAI, on generated files in each dataset's layout."""

import shutil

import numpy as np
import pytest
from dataset_helpers import films_in, write
from lgss_jax.datasets._labelled_media import snap

from lgss_jax import Film, InputError, prepare, synthetic_film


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


@pytest.mark.parametrize("seed", range(5))
def test_snapping_agrees_with_brute_force(seed):
    random = np.random.default_rng(seed)
    cuts = np.cumsum(random.integers(1, 5, 1 + 3 * seed))
    shots = np.stack([np.append(0, cuts), np.append(cuts - 1, cuts[-1])], axis=1)
    for start in range(cuts[-1] + 3):
        boundary, [move] = snap(np.array([start]), shots)
        assert np.flatnonzero(boundary).tolist() == [np.abs(cuts - start).argmin()]
        assert move == np.abs(cuts - start).min()


EPISODE = "01_From_Pole_to_Pole"


@pytest.fixture
def bbc(tmp_path):
    source = tmp_path / "in"
    synthetic_film(0, 10).save(source / "bbc_01.npz")
    for annotator, text in enumerate(["0,4,10", "0,\r\n7, 10\r\n", "0,2,4", "0,10", "0,9,10"]):
        write(source / f"annotations/scenes/annotator_{annotator}/{EPISODE}.txt", text)
    return source


@pytest.mark.parametrize(
    ("options", "cuts"), [({}, [3]), ({"annotator": 1}, [6]), ({"annotator": "annotator_4"}, [8])]
)
def test_bbc_keeps_every_annotator_and_trains_on_one(bbc, tmp_path, options, cuts):
    assert prepare("bbc", bbc, tmp_path / "out", **options)["annotators"] == 5
    film = films_in(tmp_path / "out")[EPISODE]
    assert np.flatnonzero(film.boundary).tolist() == cuts
    assert list(film.annotators) == [f"annotator_{number}" for number in range(5)]
    assert [np.flatnonzero(own).tolist() for own in film.annotators.values()] == [[3], [6], [1, 3], [], [8]]


@pytest.mark.parametrize(
    ("name", "path", "text", "message"),
    [
        (
            "bbc",
            f"annotations/scenes/annotator_2/{EPISODE}.txt",
            "0,4,11",
            "annotator_2.*shot 11 lies beyond",
        ),
        ("bbc", "annotations/scenes/annotator_2/02_Mountains.txt", "0,4", "'annotator_0' has no file"),
        ("ovsd", "film_scenes.txt", "0 10", r"film_scenes\.txt: no video or feature file"),
    ],
)
def test_faults_are_named(bbc, tmp_path, name, path, text, message):
    write(bbc / path, text)
    with pytest.raises(InputError, match=message):
        prepare(name, bbc, tmp_path / "out")


def test_an_unknown_annotator(bbc, tmp_path):
    with pytest.raises(InputError, match="has no annotator 5, only annotator_0"):
        prepare("bbc", bbc, tmp_path / "out", annotator=5)
