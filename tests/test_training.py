import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import jax
import numpy as np
import pytest
from conftest import WIDTHS, lgss, tiny_config, tiny_flags, write_films

import lgss_jax
from lgss_jax import Film, InputError, SceneModel
from lgss_jax.metrics import METRICS
from lgss_jax.training import validation
from lgss_jax.training.bagging import bags_of
from lgss_jax.training.input.dataset import open_dataset
from lgss_jax.training.workdir import read_record


def test_eval_matches_score_of_its_saved_predictions(run):
    script = Path(__file__).parents[1] / "eval.py"
    result = json.loads(subprocess.check_output([sys.executable, script, f"--workdir={run}", "--json"]))
    for stage, expected in (("final", result), ("local", result["local"])):
        scored = lgss_jax.score(sorted((run / "predictions/test" / stage).iterdir()))
        assert [scored[key] for key in METRICS] == [expected[key] for key in METRICS]
    assert any((run / "tensorboard").iterdir())


def test_the_kept_epoch_is_the_best_on_validation(run):
    history = json.loads((run / "history.json").read_text())["epochs"]
    assert lgss_jax.evaluate(run, "val")["local"]["ap"] == pytest.approx(
        max(row["val_ap"] for row in history)
    )


def test_an_interrupted_run_resumes_to_the_same_weights(films, run, tmp_path, monkeypatch):
    config = tiny_config(films, **{"runtime.checkpoint_seconds": 0.0})
    real, epochs = validation.validation_metrics, []

    def interrupt_third_epoch(*args):
        epochs.append(None)
        if len(epochs) == 3:
            raise KeyboardInterrupt
        return real(*args)

    monkeypatch.setattr(validation, "validation_metrics", interrupt_third_epoch)
    with pytest.raises(KeyboardInterrupt):
        lgss_jax.train(config, tmp_path)
    with pytest.raises(InputError, match="no trained model"):
        lgss_jax.evaluate(tmp_path)
    np.testing.assert_equal(lgss_jax.train(config, tmp_path).variables, SceneModel.load(run).variables)
    assert len(epochs) == 4
    assert (tmp_path / "history.json").read_text() == (run / "history.json").read_text()


def test_another_config_or_other_data_is_refused(films, run, tmp_path):
    before = (run / "config.json").read_bytes()
    with pytest.raises(InputError, match="seed was 0 and is now 1"):
        lgss_jax.train(tiny_config(films, seed=1), run)
    with pytest.raises(InputError, match="different data"):
        lgss_jax.train(tiny_config(write_films(tmp_path, shots=50)), run)
    assert (run / "config.json").read_bytes() == before


def test_training_films_are_refused_as_test_films_under_any_name(films, run, tmp_path):
    with pytest.raises(InputError, match="cannot be a test film"):
        lgss_jax.evaluate(run, data=films)
    name = next(iter(read_record(run)["films"]["val"]))
    film = Film.load(films / f"{name}.npz")
    film.replace(features={**film.features, "extra": np.ones((len(film), 2))}).save(tmp_path / "renamed.npz")
    with pytest.raises(InputError, match=f"renamed.npz: was trained or validated on .as '{name}'"):
        lgss_jax.evaluate(run, data=tmp_path)


def test_a_fine_tuned_model_is_not_tested_on_the_films_of_its_source(films, run, tmp_path):
    lgss_jax.train(tiny_config(films, init=str(run), epochs=1, **{"data.fold": 2}), tmp_path)
    with pytest.raises(InputError, match="cannot be a test film"):
        lgss_jax.evaluate(tmp_path)


def test_results_on_two_folders_of_one_name_are_both_kept(run, tmp_path):
    results = []
    for seed in (50, 51, 50):
        lgss_jax.synthetic_film(seed, 60, WIDTHS).save(tmp_path / f"{seed}/films/a.npz", overwrite=True)
        results.append(lgss_jax.evaluate(run, data=tmp_path / f"{seed}/films"))
    assert results[0] == results[2] and results[0]["ap"] != results[1]["ap"]
    for result in results:
        assert json.loads(Path(result["predictions"], "metrics.json").read_text()) == result


def test_a_run_that_failed_before_it_saved_anything_can_be_corrected(films, tmp_path):
    with pytest.raises(InputError, match="too few for bags=9"):
        lgss_jax.train(tiny_config(films, bags=9), tmp_path)
    with pytest.raises(InputError, match="not finite"):
        lgss_jax.train(tiny_config(films, **{"optimizer.learning_rate": 1e30}), tmp_path)
    assert not (tmp_path / "model.npz").exists()
    lgss_jax.train(tiny_config(films, epochs=1), tmp_path)


def test_an_ensemble_is_the_mean_of_members_that_validate_on_every_film_once(films, tmp_path):
    small = {
        "epochs": 1,
        "data.views": 2,
        "data.path": films,
        "model.window": 2,
        "model.channels": 4,
        "bags": 2,
    }
    lgss_jax.train(lgss_jax.load_config("default", small), tmp_path / "bagged")
    tuning = lgss_jax.load_config("finetune", {**small, "init": tmp_path / "bagged"})
    lgss_jax.train(tuning, tmp_path / "tuned")
    bagged, tuned = (SceneModel.load(tmp_path / name) for name in ("bagged", "tuned"))
    assert (bagged.module.size, tuned.module.size) == (2, 4)
    film = lgss_jax.synthetic_film(50, 60, WIDTHS)
    assert np.corrcoef(tuned.draft(film).network_log_odds, bagged.draft(film).network_log_odds)[0, 1] > 0.9

    def member(number):
        variables = {
            name: jax.tree.map(lambda x: x[number], tree["member"]) for name, tree in bagged.variables.items()
        }
        return dataclasses.replace(bagged, module=bagged.module.member, variables=variables)

    first, second = (member(number).draft(film).network_log_odds for number in (0, 1))
    assert not np.allclose(first, second, atol=0.01)
    np.testing.assert_allclose(bagged.draft(film).network_log_odds, (first + second) / 2, atol=1e-5)
    dataset = open_dataset(tuning, tuned.module)
    splits = [
        [{film.name for film in bag.splits[split]} for split in ("train", "val")] for bag in bags_of(dataset)
    ]
    assert splits[0] == splits[1][::-1] and len(splits[0][0] | splits[0][1]) == 6


def test_steps_without_a_labelled_cut_change_nothing(films, tmp_path):
    """With one labelled cut, a long film and a short one take the same one step an epoch."""
    film, models = lgss_jax.synthetic_film(50, 400, WIDTHS), []
    film = film.replace(boundary=np.where(np.arange(399) == 20, 1, -1))
    for name, part in (("long", film), ("short", film.part(0, 50))):
        part.save(tmp_path / name / "train/a.npz")
        lgss_jax.synthetic_film(51, 60, WIDTHS).save(tmp_path / name / "val/b.npz")
        config = tiny_config(tmp_path / name, keep="last", **{"optimizer.schedule": "constant"})
        models.append(lgss_jax.train(config, tmp_path / f"{name}-run"))
    for long, short in zip(*(jax.tree.leaves(model.variables) for model in models), strict=True):
        np.testing.assert_allclose(long, short, atol=1e-6)


def test_a_workdir_in_a_bucket_is_refused(films, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for work in (lgss_jax.train, lgss_jax.cross_validate):
        with pytest.raises(InputError, match="gs://bucket/run: only local paths"):
            work(tiny_config(films), Path("gs://bucket/run"))
    assert not any(tmp_path.iterdir())


def test_a_model_is_exported_with_its_card_and_loads_by_name(run, tmp_path, monkeypatch):
    ap = lgss_jax.evaluate(run)["ap"]
    model, card = lgss_jax.export_model(run, tmp_path / "upload")
    assert huggingface_hub.ModelCard.load(card).data.library_name == "lgss-jax"
    assert f"{ap:.3f}" in card.read_text() and str(run.parents[1]) not in card.read_text()
    with pytest.raises(InputError, match="already exists"):
        lgss_jax.export_model(run, tmp_path / "upload")

    # The hub's cache, as a download leaves it.
    repository = tmp_path / "hub/models--someone--scenes"
    shutil.copytree(model.parent, repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.chdir(tmp_path)
    np.testing.assert_equal(SceneModel.load("someone/scenes").variables, SceneModel.load(run).variables)
    lgss_jax.synthetic_film(50, 60, WIDTHS).save(tmp_path / "other/a.npz")
    assert lgss_jax.evaluate("tested", data="other", model="someone/scenes")["auc"] > 0
    (tmp_path / "someone").mkdir()
    with pytest.raises(InputError, match="no trained model here"):
        SceneModel.load("someone/scenes")


def test_micro_batches_change_nothing(films, run, tmp_path):
    lgss_jax.train(tiny_config(films, micro_batch_size=5), tmp_path)
    whole, parts = (json.loads((path / "history.json").read_text())["epochs"] for path in (run, tmp_path))
    assert [row["loss"] for row in parts] == pytest.approx([row["loss"] for row in whole], abs=1e-5)


def test_tiny_films_and_films_without_a_boundary(tmp_path):
    for number, split in enumerate(("train", "val", "test")):
        for shots in (1, 2, 5, 40):
            film = lgss_jax.synthetic_film(100 * number + shots, shots, WIDTHS)
            film.replace(boundary=np.zeros(shots - 1)).save(tmp_path / "data" / split / f"{film.name}.npz")
    lgss_jax.train(tiny_config(tmp_path / "data"), tmp_path / "run")
    result = lgss_jax.evaluate(tmp_path / "run")
    assert (result["ap"], result["miou"], result["local"]["miou"], len(result["films"])) == (None, 1, 1, 4)


def test_unknown_keys(films, tmp_path):
    done = lgss("train", f"--workdir={tmp_path}", *tiny_flags(films, epoks=2), succeeds=False)
    assert "unknown config key 'epoks'" in done.stderr
    config = tiny_config(films)
    config.optimizer.lr = 1.0
    with pytest.raises(InputError, match=r"unknown config key 'optimizer\.lr'"):
        lgss_jax.train(config, tmp_path)


def test_cross_validation_tests_every_film(films, tmp_path):
    result = lgss_jax.cross_validate(tiny_config(films, epochs=1, **{"data.folds": 3}), tmp_path, seeds=2)
    assert [row["film"] for row in result["films"]] == sorted(path.stem for path in films.iterdir())
    aps = [seed["ap"] for seed in result["seeds"]]
    assert (result["ap"], result["spread"]["ap"]) == pytest.approx((np.mean(aps), np.std(aps, ddof=1)))


def test_demo(tmp_path):
    result = json.loads(lgss("demo", "--json", cwd=tmp_path).stdout)
    assert result["data"] == "synthetic" and result["ap"] > 0.7
    assert result["miou"] > result["local"]["miou"]
    assert (tmp_path / result["picture"]).read_bytes().startswith(b"\x89PNG")
    assert 4 <= len(result["movie"]["scenes"]) <= 6 and (tmp_path / result["report"]).is_file()


def test_an_exported_model_is_not_tested_on_its_own_films(run, films, tmp_path):
    lgss_jax.export_model(run, tmp_path / "upload")
    with pytest.raises(InputError, match="cannot be a test film"):
        lgss_jax.evaluate(tmp_path, data=films, model=tmp_path / "upload/model.npz")


def test_any_real_film_can_test_the_default_model(shared, tmp_path):
    assert lgss_jax.evaluate(tmp_path, data=shared / "data/bbc", model="default")["ap"] > 0.4
