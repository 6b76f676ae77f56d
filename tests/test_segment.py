import dataclasses
import json
import shutil

import numpy as np
import pytest
from conftest import WIDTHS, ffmpeg, lgss

import lgss_jax
from lgss_jax import InputError, SceneModel, segment, synthetic_film
from lgss_jax.data.schema import Schema
from lgss_jax.scenes.similarity import REACH, describe_cuts, modality_bands, patches

FILM = synthetic_film(0, 200)


def test_the_default_model_finds_scenes_in_features_of_any_kind():
    for film in (FILM, synthetic_film(1, 200, {"anything": (3, 20)}), synthetic_film(2, 200, {"colour": 64})):
        assert lgss_jax.score([segment(film).film])["ap"] > 0.6


@pytest.mark.parametrize("shots", [1, 2, 5])
def test_tiny_films(shots):
    record = segment(synthetic_film(0, shots)).as_record()
    assert len(record["scores"]) == shots - 1 and record["scenes"][-1]["last_shot"] == shots - 1


def test_identical_shots_give_finite_scores():
    film = FILM.replace(features={"place": np.ones((200, 8))}, present={})
    assert np.isfinite(describe_cuts(film).features["cuts"]).all()


def test_patches_hold_the_cosines_around_each_cut():
    film = synthetic_film(0, 300, {"colour": 30})
    rows = film.features["colour"] / (np.linalg.norm(film.features["colour"], axis=1, keepdims=True) + 1e-9)
    ours = patches(modality_bands(film, "colour")[0])[130]
    near = rows[131 - REACH : 131 + REACH]
    known = ~np.isnan(ours)
    assert known.sum() > 400 and np.corrcoef(ours[known], (near @ near.T)[known])[0, 1] > 0.99999


def test_controls():
    counts = [len(segment(FILM, detail=detail).spans) for detail in (-30, -2, 0, 2)]
    assert counts[0] == 1 and counts == sorted(set(counts))
    assert [len(segment(FILM, scenes=count).spans) for count in (1, 7, 200)] == [1, 7, 200]
    for seconds in (45, 300, 5000):
        lengths = [s["end"] - s["start"] for s in segment(FILM, min_length=seconds).as_record()["scenes"]]
        assert min(lengths) >= min(seconds, FILM.edges[-1] - 0.01) and (seconds > 45 or len(lengths) > 5)
    assert len(segment(FILM, scenes=7, min_length=60).spans) == 7
    with pytest.raises(InputError, match="no way to make 7 scenes"):
        segment(FILM, scenes=7, min_length=300)
    with pytest.raises(InputError, match="too few"):
        segment(FILM, scenes=201)


def test_a_model_refuses_features_that_it_cannot_use(run, movie):
    film, model = synthetic_film(50, 40, WIDTHS), SceneModel.load(run)
    assert len(segment(film, run).film.scores) == 39
    with pytest.raises(InputError, match="was made by other"):
        segment(film.replace(encoders={"place": "other"}), model)
    with pytest.raises(InputError, match="has width 32"):
        segment(FILM, model)
    of_plain_files = dataclasses.replace(model, schema=Schema(model.schema.shapes, {}))
    for source in (film, movie[0]):
        with pytest.raises(InputError, match=r"not trained on|did not make"):
            segment(source, of_plain_files)


def test_a_folder_with_a_one_shot_video_and_a_bad_one(movie, tmp_path):
    shutil.copy(movie[0], tmp_path / "a.MP4")
    (tmp_path / "b.mp4").write_text("not a video")
    ffmpeg("-i", movie[0], "-frames:v", 15, "-an", tmp_path / "c.mkv")
    done = lgss("segment", tmp_path, "--modalities=colour", "--json", "-o", tmp_path / "out", succeeds=False)
    whole, short = map(json.loads, done.stdout.splitlines())
    assert "b.mp4" in done.stderr and (len(short["scenes"]), short["scores"]) == (1, [])
    assert (
        len({scene["last_shot"] for scene in whole["scenes"]} & set(np.flatnonzero(movie[1].boundary))) >= 3
    )
    assert [scene["start"] for scene in whole["scenes"][1:]] == [
        scene["end"] for scene in whole["scenes"][:-1]
    ]


def test_own_shot_list(movie, tmp_path):
    (tmp_path / "shots.csv").write_text("0,99\n110,199\n200,300\n")
    record = segment(movie[0], shots=tmp_path / "shots.csv", modalities=["colour"]).as_record()
    assert [shot["first_frame"] for shot in record["shots"]] == [0, 110, 200]
    with pytest.raises(InputError, match="goes to frame 99999"):
        segment(movie[0], shots=np.array([[0, 99999]]), modalities=["colour"])
