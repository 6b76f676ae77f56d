import json
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from conftest import WIDTHS, lgss, tiny_config, tiny_flags, write_films

import lgss_jax
from lgss_jax import InputError, SceneModel
from lgss_jax.metrics import METRICS
from lgss_jax.training import validation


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


def test_training_films_are_refused_as_test_films(films, run):
    with pytest.raises(InputError, match="cannot be a test film"):
        lgss_jax.evaluate(run, data=films)


def test_a_diverging_run_stops(films, tmp_path):
    with pytest.raises(InputError, match="not finite"):
        lgss_jax.train(tiny_config(films, **{"optimizer.learning_rate": 1e30}), tmp_path)
    assert not (tmp_path / "model.npz").exists()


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


def test_a_module_of_ones_own(films, tmp_path):
    manual = (Path(__file__).parents[1] / "docs/training.md").read_text()
    source = manual.split("# my_config.py\n")[1].split("```")[0]
    (tmp_path / "my_config.py").write_text(textwrap.dedent(source))
    config, workdir = f"--config={tmp_path}/my_config.py", f"--workdir={tmp_path}/run"
    lgss("train", config, workdir, "--config.data.path", films, "--config.batch_size=8", "--config.epochs=8")
    assert "pass its --config too" in lgss("eval", workdir, succeeds=False).stderr
    assert json.loads(lgss("eval", workdir, config, "--json").stdout)["ap"] > 0.4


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


def test_help_imports_nothing_heavy():
    code = "import sys, lgss_jax.cli; assert not {'jax', 'numpy', 'av'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
