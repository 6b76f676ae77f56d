"""What users stored with a release still opens, and gives the answers that were recorded then."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import lgss_jax
from lgss_jax import Film, Ranking, SceneModel, Searcher
from lgss_jax.data.splits import find_films

WEIGHTS = {"place": "weights/place", "search": "weights/search"}
RUNS = ("paper", "bagged", "finetuned", "own")


@pytest.fixture
def answers(tmp_path, monkeypatch):
    """Unpacks the specimens into the working folder."""
    with tarfile.open(Path(__file__).with_name("stored") / "version1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("answers.json").read_text())


def test_feature_file(answers):
    film, expected = Film.load("extracted/video.npz"), answers["feature_file"]
    for field in ("shots", "boundary", "seconds"):
        assert getattr(film, field).tolist() == expected[field]
    assert (film.fps, film.encoders) == (expected["fps"], expected["encoders"])
    sums = {name: rows.sum(dtype=float) for name, rows in film.features.items()}
    assert sums == pytest.approx(expected["sums"])


def test_prepared_dataset(answers):
    films = [ref.load() for ref in find_films("prepared")["films"]]
    assert len(films) == 6
    for film in films:
        original = Film.load(f"films/{film.name}.npz")
        for field in ("shots", "boundary", "features", "present", "seconds", "encoders"):
            np.testing.assert_equal(getattr(film, field), getattr(original, field))


def config_of(run):
    return lgss_jax.load_config(run["config"], run["overrides"])


def assert_recorded_scores(model, run, tolerance):
    [result] = model.predict([Film.load("films/synthetic_000.npz")])
    np.testing.assert_allclose(result.local.scores, run["local_scores"], atol=tolerance)
    np.testing.assert_allclose(result.final.scores, run["scores"], atol=tolerance)


@pytest.mark.parametrize("name", RUNS)
def test_a_finished_workdir_is_complete(answers, name):
    run, file = answers["runs"][name], Path(f"{name}-finished/model.npz")
    before = file.read_bytes()
    assert_recorded_scores(lgss_jax.train(config_of(run), file.parent), run, 1e-4)
    assert file.read_bytes() == before


@pytest.mark.parametrize("name", RUNS)
def test_an_interrupted_workdir_resumes(answers, name, caplog):
    run = answers["runs"][name]
    with caplog.at_level("INFO", "lgss_jax"):
        model = lgss_jax.train(config_of(run), f"{name}-interrupted")
    assert "Resuming from step" in caplog.text
    assert_recorded_scores(model, run, 2e-3)


def test_a_finished_workdir_evaluates(answers):
    record = Path("paper-finished/config.json")
    record.write_text(record.read_text().replace("/specimens/", f"{Path.cwd()}/"))
    result = lgss_jax.evaluate("paper-finished")
    assert {key: result[key] for key in answers["eval"]} == pytest.approx(answers["eval"])


def test_an_experiment_keeps_its_runs_and_results(answers):
    config = lgss_jax.load_config("table.py", {"data.path": "films", "seeds": 1, "data.folds": 3})
    runs = sorted(Path("tables/runs").iterdir())
    result = lgss_jax.run_experiment(config, "tables")
    assert {row["method"]: row["ap"] for row in result["rows"]} == pytest.approx(answers["table"])
    assert sorted(Path("tables/runs").iterdir()) == runs


def test_a_model_gets_the_features_that_it_was_trained_on(answers):
    scenes = lgss_jax.segment("video.mp4", SceneModel.load("model.npz"), weights=WEIGHTS)
    np.testing.assert_allclose(scenes.film.scores, answers["model_file"]["scores"], atol=2e-3)


def test_scenes_as_json_are_a_shot_list(answers):
    assert lgss_jax.read_shot_list("video.scenes.json").tolist() == answers["feature_file"]["shots"]


@pytest.mark.parametrize("labeller", ["ann", "bo"])
def test_labels(answers, labeller):
    lgss_jax.export_labels("video.mp4", "out", "labels.sqlite", labeller, ["colour"])
    film = Film.load("out/video.npz")
    labels = zip(film.shots[1:, 0].tolist(), film.boundary.tolist(), strict=True)
    assert {str(frame): label for frame, label in labels if label != -1} == answers["labels"][labeller]


def test_search_index(answers):
    found = {
        "words": lgss_jax.search("dragons", "index", Ranking(("text",)), scenes=True),
        "like": Searcher("index", Ranking(("siglip",)), WEIGHTS).search(like=["video#1"], top=3),
    }
    for query, hits in found.items():
        for hit, expected in zip(hits, answers["search"][query], strict=True):
            assert {key: hit[key] for key in expected} == pytest.approx(expected, abs=1e-3)
    lgss_jax.index_video("video.mp4", "index", weights=WEIGHTS)
    assert len(Searcher("index", weights=WEIGHTS).search("dragons", top=99)) == len(
        answers["feature_file"]["shots"]
    )
