"""A person's decisions: how they are stored, found, and applied to shots and scenes."""

import sqlite3
import tarfile
from pathlib import Path

import numpy as np
import pytest

import lgss_jax
from lgss_jax import Film, InputError, SceneModel
from lgss_jax.features.cache import content_id
from lgss_jax.scenes import label_files
from lgss_jax.scenes.adaptation import regroup
from lgss_jax.scenes.correction_files import read_corrections
from lgss_jax.scenes.corrections import Corrections, nearest_cuts
from lgss_jax.scenes.decisions import Change, KnownVideo, Labels


def tiling(*edges):
    return np.stack([edges[:-1], np.array(edges[1:]) - 1], axis=1)


SHOTS = tiling(0, 30, 60, 90, 120, 150)


@pytest.fixture(autouse=True)
def private_data(tmp_path, monkeypatch):
    monkeypatch.setenv("LGSS_DATA", str(tmp_path / "user-data"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def released(tmp_path):
    """The folder of what release 0.1 stored, with its labels under the default name."""
    with tarfile.open(Path(__file__).with_name("stored") / "version1.tar.xz") as archive:
        for name in ("labels.sqlite", "video.mp4", "extracted/video.npz"):
            archive.extract(
                next(m for m in archive if m.name.removeprefix("./") == name), "old", filter="data"
            )
    Path("old/labels.sqlite").rename("old/lgss-labels.sqlite")
    return tmp_path / "old"


def test_a_released_file_is_migrated_whole(released):
    path = released / "lgss-labels.sqlite"
    with sqlite3.connect(path) as database:
        rows = database.execute(
            "SELECT id, video, labeller, frame, label, undone, made FROM decisions"
        ).fetchall()
    database.close()
    store, video = Labels(path), rows[0][1]
    expected = {(labeller, frame): label for _, _, labeller, frame, label, undone, _ in rows if not undone}

    def current():
        return {
            (who, at): label for who, own in store.work(video).labels.items() for at, label in own.items()
        }

    assert current() == expected
    store.decide(video, "new", 1, 1)
    assert current() == {**expected, ("new", 1): 1}
    with sqlite3.connect(path) as database:
        kept = database.execute(
            "SELECT id, video, labeller, frame, value, undone, made FROM changes"
        ).fetchall()
    database.close()
    assert kept[:-1] == rows


def test_decisions_are_found_from_any_folder(released, monkeypatch):
    path, video = released / "lgss-labels.sqlite", (released / "video.mp4").rename("moved.mp4").resolve()
    assert label_files.unused_decisions(video) is None
    assert label_files.default_file(video) == Path("lgss-labels.sqlite")
    with monkeypatch.context() as inside:
        inside.chdir(released)
        assert label_files.default_file(video) == path
    label_files.remember(path)
    assert label_files.default_file(video) == path
    assert f"by ann, bo are not used; to use them, pass --labels {path}" in label_files.unused_decisions(
        video
    )
    with pytest.raises(InputError, match=f"no such file.*--labels {path}"):
        read_corrections("lgss-labels.sqlite", video, SHOTS)

    label_files.remember(path.rename("project.sqlite"))
    assert "project.sqlite" in label_files.unused_decisions(video)
    assert label_files.default_file(video) == Path("lgss-labels.sqlite")


def test_whose_decisions_and_which_video(released, monkeypatch):
    path, film = released / "lgss-labels.sqlite", Film.load(released / "extracted/video.npz")
    work = Labels(path).work(content_id(released / "video.mp4"))
    for source in (released / "video.mp4", film):
        monkeypatch.setenv("LOGNAME", "bo")
        assert read_corrections(path, source, film.shots).labels == work.labels["bo"]
        assert read_corrections(path, source, film.shots, "ann").labels == work.labels["ann"]
        monkeypatch.setenv("LOGNAME", "cy")
        with pytest.raises(InputError, match="--labeller among: ann, bo"):
            read_corrections(path, source, film.shots)
    other = Film("other", tiling(0, 7, 5000))
    assert not read_corrections(path, other, other.shots).labels


def test_a_feature_file_is_told_from_its_twin_by_name():
    store = Labels("labels")
    for label, name in enumerate("ab"):
        store.describe_video(name, KnownVideo(f"{name}.mp4", 150, None))
        store.decide(name, "ann", 30, label)
    assert read_corrections("labels", Film("b", SHOTS), SHOTS).labels == {30: 1}
    with pytest.raises(InputError, match="several videos"):
        read_corrections("labels", Film("c", SHOTS), SHOTS)


def test_labels_from_a_feature_file():
    with_gap = np.array([[0, 25], [33, 59], [60, 74], [75, 119], [120, 149]])
    Film("truth", with_gap, boundary=[1, 0, 1, -1]).save("truth.npz")
    corrections = read_corrections("truth.npz", "video.mp4", SHOTS)
    assert corrections.mend(SHOTS).tolist() == with_gap.tolist()
    assert corrections.decided(with_gap).tolist() == [1, 0, 1, -1]
    assert corrections.mend(tiling(40, 60, 100)).tolist() == [[40, 59], [60, 74], [75, 99]]
    assert corrections.decided(tiling(0, 30, 61, 76, 150)).tolist() == [1, 0, 1]
    with pytest.raises(InputError, match="boundary at frame 75"):
        corrections.decided(SHOTS)
    with pytest.raises(InputError, match="of another film"):
        read_corrections("truth.npz", "video.mp4", tiling(0, 10, 50, 100, 400))


def test_mended_shots_carry_everyones_labels_and_are_undone():
    store = Labels("labels")
    store.decide("v", "ann", 60, 1)
    store.decide("v", "ann", 90, 0)
    store.record(
        "v", "bo", "mend", [Change("move_cut", 60, 61), Change("remove_cut", 90), Change("add_cut", 121)]
    )
    corrections = Corrections.stored(store, "v", "ann")
    mended = corrections.mend(SHOTS)
    assert mended.tolist() == tiling(0, 30, 61, 120, 121, 150).tolist()
    assert corrections.decided(mended).tolist() == [-1, 1, -1, -1]
    assert corrections.decided(SHOTS).tolist() == [-1, 1, 0, -1]

    store.undo("v", "ann", "mend")
    assert Corrections.stored(store, "v", "ann").labels == {61: 1}
    store.undo("v", "bo", "mend")
    corrections = Corrections.stored(store, "v", "ann")
    assert corrections.labels == {60: 1, 90: 0}
    assert corrections.mend(SHOTS).tolist() == SHOTS.tolist()


def test_titles_stay_with_their_scenes():
    corrections = Corrections(titles={30: "Dawn", 100: "Noon", 149: "Dusk"})
    assert corrections.scene_titles(SHOTS, np.array([[0, 0], [1, 2], [3, 4]])) == [None, "Dawn", "Noon"]


def test_titles_stay_on_their_side_of_a_moved_cut():
    store = Labels("labels")
    store.record("v", "ann", "names", [Change("title", 60, "Noon"), Change("title", 110, "Dusk")])
    store.record("v", "bo", "moves", [Change("move_cut", 60, 65), Change("move_cut", 120, 105)])
    assert store.work("v").titles["ann"] == {65: "Noon", 104: "Dusk"}


def test_nearest_cuts_against_brute_force():
    random = np.random.default_rng(0)
    shots = np.sort(random.choice(200, 24, replace=False)).reshape(-1, 2)
    for frame, cut, distance in zip(range(200), *nearest_cuts(shots, range(200)), strict=True):
        gaps = [np.abs(np.arange(shots[n, 1] + 1, shots[n + 1, 0] + 1) - frame).min() for n in range(11)]
        assert gaps[cut] == distance == min(gaps)


def test_a_merge_holds_its_neighbours_only_while_it_stands_and_labels_none():
    store = Labels("labels")
    store.record(
        "v", "ann", "merge", [Change("label", 60, 0), Change("hold", 30, 60), Change("hold", 90, 60)]
    )
    store.decide("v", "ann", 90, 1)
    corrections = Corrections.stored(store, "v", "ann")
    assert corrections.labels == {60: 0, 90: 1}
    assert corrections.decided(SHOTS).tolist() == [0, 0, 1, -1]
    store.decide("v", "ann", 60, None)
    assert Corrections.stored(store, "v", "ann").decided(SHOTS).tolist() == [-1, -1, 1, -1]


def test_a_merge_and_a_pin_follow_their_cuts():
    store = Labels("labels")
    merge = [Change("label", 60, 0), Change("hold", 30, 60)]
    store.record("v", "ann", "work", [*merge, Change("pin", 120, 1)])
    store.record("v", "bo", "moves", [Change("move_cut", cut, cut + 5) for cut in (30, 60, 120)])
    corrections = Corrections.stored(store, "v", "ann")
    assert corrections.decided(corrections.mend(SHOTS)).tolist() == [0, 0, -1, 1]


@pytest.mark.parametrize(
    ("labels", "decided"),
    [
        ({}, [-1, 1, -1, -1]),
        ({60: 0}, [-1, 0, -1, -1]),
        ({60: -1}, [-1, -1, -1, -1]),
        ({90: 1}, [-1, -1, 1, -1]),
        ({120: 1}, [-1, 1, -1, 1]),
    ],
)
def test_a_pin_is_no_label_and_yields_to_one(labels, decided):
    store = Labels("labels")
    store.record(
        "v", "ann", "work", [Change("pin", 60, 1), *(Change("label", *one) for one in labels.items())]
    )
    corrections = Corrections.stored(store, "v", "ann")
    assert corrections.labels == labels
    assert corrections.decided(SHOTS).tolist() == decided


def test_another_kind_of_file_is_named_as_such():
    Path("scenes.csv").write_text("scene,start\n1,0\n")
    with pytest.raises(InputError, match="neither a labels file"):
        read_corrections("scenes.csv", "video.mp4", SHOTS)


@pytest.fixture(scope="module")
def draft():
    return SceneModel.load().draft(lgss_jax.synthetic_film(0, 200, {"place": 16}, noise=1.0))


def test_a_confirmed_boundary_drops_its_rival_unless_that_is_confirmed_too(draft):
    chosen = np.flatnonzero(draft.group().prediction[:-1])
    assert len(chosen) > 5
    for rival in chosen:
        decided = np.full(199, -1)
        decided[rival + 1] = 1
        prediction, scores = regroup(draft, decided)
        assert prediction[rival : rival + 2].tolist() == [False, True] and 0 < scores[rival] < 0.5
        decided[rival] = 1
        assert regroup(draft, decided).prediction[rival : rival + 2].all()


def test_the_model_learns_from_answers_but_not_from_boundaries_alone(draft):
    order = np.argsort(-draft.log_odds)
    decided = np.full(199, -1)
    decided[order[:6]] = 1
    np.testing.assert_array_equal(regroup(draft, decided).scores, regroup(draft, decided, adapt=False).scores)
    decided[order[6:40]] = 0  # This labeller wants far fewer scenes.
    adapted, plain = (
        regroup(draft, decided, adapt=adapt).scores[order[40:]].sum() for adapt in (True, False)
    )
    assert adapted < 0.8 * plain


@pytest.mark.parametrize("shots", [1, 2, 3, 8])
def test_very_short_films_regroup(shots):
    short = SceneModel.load().draft(lgss_jax.synthetic_film(0, 20, {"place": 16}).part(0, shots - 1))
    decided = np.array([0, -1, 1, 0, 0, -1, 0][: shots - 1], int)
    prediction, scores = regroup(short, decided)
    assert (prediction == decided)[decided >= 0].all() and np.isfinite(scores).all()
