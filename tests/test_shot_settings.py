"""Sensitivity, least shot length and crop, and the colour signatures that detection keeps."""

import json

import numpy as np
import pytest
from footage import converted, run, write_cards

from lgss_jax import Film, InputError, detect_shots, extract, segment
from lgss_jax.cli import options
from lgss_jax.features.extraction import Footage
from lgss_jax.features.modalities import DEFAULT_NAMES, NAMES
from lgss_jax.labelling import server
from lgss_jax.labelling.export import export_labels
from lgss_jax.labelling.films import ReviewedFilm
from lgss_jax.scenes.decisions import Labels
from lgss_jax.shots.settings import ShotSettings
from lgss_jax.shots.transitions import Transition, spaced
from lgss_jax.video.crop import Crop
from lgss_jax.video.extent import Extent
from lgss_jax.video.pictures import read_pictures

TOP_LEFT, TOP_RIGHT = (0, 0, 0.5, 0.5), (0.5, 0, 0.5, 0.5)


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    return write_cards(tmp_path_factory.mktemp("settings") / "cards.mp4", count=4)


@pytest.fixture(scope="module")
def inset(cards):
    """The cards in the top right quarter of a red picture."""
    return converted(cards, cards.with_name("inset.mp4"), "-vf pad=192:128:96:0:red -crf 1")


def test_a_crop_decides_the_shots_and_their_pictures(cards, inset):
    assert len(extract(inset, ["colour"], crop=TOP_LEFT)) == 1
    cropped, original = extract(inset, ["colour"], crop=TOP_RIGHT), extract(cards, ["colour"])
    np.testing.assert_array_equal(cropped.shots, original.shots)
    np.testing.assert_allclose(cropped.features["colour"], original.features["colour"], atol=0.1)
    assert len(json.loads(run("shots", inset, "--crop", "0,0.5,1,0.5", "--json"))["shots"]) == 1


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_crop_is_of_the_upright_picture(inset, tmp_path, degrees):
    turned = converted(inset, tmp_path / "turned.mp4", f"-c copy -metadata:s:v rotate={degrees}")
    [(_, whole)] = read_pictures(turned, [0], np.zeros(1))
    [(_, part)] = read_pictures(turned, [0], np.zeros(1), crop=Crop(0.25, 0.125, 0.5, 0.75))
    expected = whole.crop((whole.width // 4, whole.height // 8, whole.width * 3 // 4, whole.height * 7 // 8))
    assert np.abs(np.asarray(part, float) - expected).mean() < 2


def test_the_surer_of_two_close_transitions_stays():
    cuts = [
        Transition("cut", at, at, sure) for at, sure in [(5, 1), (20, 0.6), (25, 0.9), (35, 0.7), (96, 1)]
    ]
    times = np.arange(101) / 10
    assert [t.first_frame for t in spaced(cuts, times, 1.0)] == [25, 35]
    assert spaced(cuts, times, 0.0) == cuts


def test_segment_and_review_keep_to_the_least_shot_length(cards, tmp_path):
    assert len(segment(cards, modalities=["colour"]).film) == 4
    assert segment(cards, modalities=["colour"], min_shot_length=3).film.shots[:, 0].tolist() == [0, 100]
    labels = Labels(tmp_path / "labels")
    chosen = ReviewedFilm(cards, labels, "ann", settings=ShotSettings(min_shot_length=3))
    assert chosen.state()["firsts"] == ReviewedFilm(cards, labels, "ann").state()["firsts"] == [0, 100]


def test_a_default_that_is_given_undoes_the_setting_of_an_earlier_review(cards, tmp_path, monkeypatch):
    monkeypatch.setattr(server, "serve", lambda *_: None)
    labels = tmp_path / "labels"

    def shots_after(*settings):
        run("review", cards, "--labels", labels, "--blind", "--port", 0, *settings)
        return len(ReviewedFilm(cards, Labels(labels), "ann").state()["firsts"])

    assert shots_after("--min-shot-length", 3) == shots_after() == 2
    assert shots_after("--min-shot-length", 0) == shots_after() == 4


def test_a_labels_file_keeps_the_crop_of_its_review(inset, tmp_path):
    labels = Labels(tmp_path / "labels")
    first = ReviewedFilm(inset, labels, "ann", settings=ShotSettings(crop=Crop(*TOP_RIGHT)))
    labels.decide(first.id, "ann", 100, 1)
    assert ReviewedFilm(inset, labels, "ann").footage.settings.crop == TOP_RIGHT
    exported = export_labels(inset, tmp_path, labels.path, "ann", ["colour"])["file"]
    cropped = extract(inset, ["colour"], crop=TOP_RIGHT).features["colour"]
    for film in (Film.load(exported), segment(inset, labels=labels.path, modalities=["colour"]).film):
        np.testing.assert_allclose(film.features["colour"], cropped, atol=1e-3)
    ReviewedFilm(inset, labels, "ann", settings=ShotSettings())
    assert labels.crop(first.id) == [0, 0, 1, 1]


@pytest.mark.parametrize("setting", [{"sensitivity": 1}, {"min_shot_length": 3}])
def test_a_shot_list_refuses_settings_that_could_not_change_it(cards, tmp_path, setting):
    shots = np.array([[0, 49], [50, 199]])
    for command in (extract, segment):
        with pytest.raises(InputError, match="used as it is"):
            command(cards, shots=shots, **setting)
    with pytest.raises(InputError, match="used as it is"):
        server.review([cards], tmp_path / "labels", "ann", shots=shots, **setting)


def test_help_names_the_modalities_and_their_default():
    text = options.Modalities.__metadata__[0].help
    assert all(name in text for name in NAMES)
    assert f"Default: {','.join(DEFAULT_NAMES)}." in text


@pytest.mark.parametrize(
    "setting",
    [
        {"sensitivity": np.nan},
        {"min_shot_length": -1},
        {"crop": (0, 0, 640, 360)},
        {"crop": (0.6, 0, 0.5, 1)},
        {"crop": (0, 0, 0, 1)},
        {"crop": (0, 0, 1)},
        {"crop": (0.5, 0, 0.001, 1)},
    ],
)
def test_impossible_settings_are_refused(cards, setting):
    with pytest.raises(InputError, match=r"must be|not a part of the picture|under 2 pixels"):
        detect_shots(cards, **setting)


def test_signatures_go_by_the_frames_of_the_whole_video(inset):
    whole = detect_shots(inset).signatures
    assert whole.shape == (200, 4, 4, 3)
    assert np.abs(whole[:, 2:] - np.array([81, 90, 240])).max() <= 2  # Red.
    Footage(inset, extent=Extent(6.8, 7.6))
    cached = Footage(inset, extent=Extent(6.8, 7.6)).detected.signatures
    np.testing.assert_array_equal(cached[170:], whole[170:190])
