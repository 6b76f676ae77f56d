import dataclasses
import json
import shutil

import numpy as np
import pytest
from conftest import WIDTHS, ffmpeg, lgss
from footage import run as run_here

import lgss_jax
from lgss_jax import InputError, SceneModel, Scenes, segment, synthetic_film
from lgss_jax.data.schema import Schema
from lgss_jax.features.extraction import Footage
from lgss_jax.features.modalities import embedding
from lgss_jax.features.weights import Weights, network
from lgss_jax.scenes.corrections import Corrections
from lgss_jax.scenes.similarity import REACH, describe_cuts, modality_bands, patches
from lgss_jax.scenes.titles import automatic_titles, distinctive_words
from lgss_jax.shots.transitions import Transition
from lgss_jax.video.subtitles import Cue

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


def test_a_range_of_a_video_and_of_its_features(movie):
    whole = segment(movie[0], modalities=["colour"]).film
    of_video = segment(movie[0], modalities=["colour"], start=10, end=20).as_record()
    of_features = segment(whole, start=10, end=20).as_record()
    assert (of_video["scenes"][0]["start"], of_video["scenes"][-1]["end"]) == (10, 20)
    assert of_video["shots"][1:-1] == of_features["shots"][1:-1] != []


def test_a_count_that_contradicts_the_decisions_names_the_film():
    with pytest.raises(InputError, match=f"^{FILM.source}: the decisions allow 2 to {len(FILM)} scenes"):
        segment(FILM, scenes=1, labels=Corrections({int(FILM.shots[5, 0]): 1}))


def test_decisions_and_titles_bind_the_result(movie, tmp_path):
    draft = segment(movie[0], modalities=["colour"]).film
    flipped = [np.flatnonzero(draft.prediction)[0], np.flatnonzero(~draft.prediction)[-1]]
    boundary = np.full(len(draft) - 1, -1)
    boundary[flipped] = [0, 1]
    draft.replace(boundary=boundary).save(tmp_path / "labels.npz")
    printed = run_here(
        "segment", movie[0], "--modalities=colour", "--labels", tmp_path / "labels.npz", "--json"
    )
    ends = [scene["last_shot"] for scene in json.loads(printed)["scenes"]]
    assert flipped[0] not in ends and flipped[1] in ends

    new_cut = int(draft.shots[1, 0]) + 5
    mended = Corrections({new_cut: 1}, titles={new_cut: "Mine"}, added=frozenset([new_cut]))
    scenes = segment(movie[0], modalities=["colour"], labels=mended, min_length=9).as_record()["scenes"]
    assert (scenes[1]["first_frame"], scenes[1]["title"]) == (new_cut, "Mine") and scenes[0]["end"] < 9
    with pytest.raises(InputError, match="decisions"):
        segment(movie[0], modalities=["colour"], labels=mended, scenes=1)


def test_scenes_say_how_they_open(movie):
    footage = Footage(movie[0])
    cut = footage.detected.transitions[0].next_shot
    footage.detected.transitions[0] = Transition("dissolve", cut - 4, cut + 3)
    every_cut = np.ones(len(footage.shots) - 1)
    record = Scenes(footage.film([]).replace(prediction=every_cut, scores=every_cut), footage).as_record()
    assert [scene["transition"] for scene in record["scenes"][:2]] == [None, "dissolve"]


def test_distinctive_words():
    cues = [
        Cue(1, 2, "Captain, the dragon! I didn't see the dragon."),
        Cue(11, 12, "Yeah, okay."),
        Cue(21, 22, "Captain, our harbour is on fire. Storm! Storm!"),
        Cue(31, 32, "Outside the range"),
    ]
    assert distinctive_words(cues, np.array([0, 10, 20, 30])) == [
        "dragon, captain",
        "",
        "storm, harbour, captain",
    ]
    assert distinctive_words([], np.array([0, 10])) == [""]


def test_automatic_titles_give_way_to_a_persons(movie, toy_weights, tmp_path):
    video = shutil.copy(movie[0], tmp_path / "a.mp4")
    (tmp_path / "a.srt").write_text("1\n00:00:00,100 --> 00:00:00,500\nDragons!\n")
    last = Corrections(titles={int(movie[1].shots[-1, 0]): "Mine"})
    options = {"modalities": ["colour"], "weights": toy_weights, "scenes": 4, "labels": last}
    record = segment(video, titles=["place", "dialogue"], places=["cave"], **options).as_record()
    assert [scene["title"] for scene in record["scenes"]] == ["Cave: dragons", "Cave", "Cave (2)", "Mine"]


def test_a_videos_own_chapter_titles_are_kept(movie, tmp_path):
    draft = segment(movie[0], modalities=["colour"], scenes=4)
    [copy] = lgss_jax.export(
        dataclasses.replace(draft, titles={draft.spans[2, 0]: "Mine"}), tmp_path, ["mkv"]
    )
    assert segment(copy, modalities=["colour"], scenes=4).titles == {draft.spans[2, 0]: "Mine"}


def test_a_place_is_the_name_nearest_to_the_scenes_pictures(movie, toy_weights, monkeypatch):
    footage, spans = Footage(movie[0]), np.array([[0, 0], [9, 9], [17, 17]])
    checkpoint = Weights(toy_weights).open("search", "siglip")
    rows = footage.with_shots(footage.shots[spans[:, 0]]).describe([embedding("search", checkpoint)])[
        "search"
    ]
    monkeypatch.setattr(network(checkpoint), "embed_text", lambda _: np.array(rows)[[2, 0, 1]])
    titles = automatic_titles(footage, spans, ["place"], ["lake", "cave", "farm"], toy_weights)
    assert titles == ["Cave", "Farm", "Lake"]
