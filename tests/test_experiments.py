import csv
import functools
from pathlib import Path

import numpy as np
import pytest
from conftest import TINY, WIDTHS, tiny_config

import lgss_jax
from lgss_jax import InputError, synthetic_film
from lgss_jax.experiments import baselines
from lgss_jax.experiments.baselines.sequential import _by_end
from lgss_jax.experiments.rows import Row, experiment_config
from lgss_jax.training.input import augmentation


@pytest.mark.parametrize("name", baselines.NAMES)
def test_baselines_beat_chance_on_clear_scenes(name):
    loaders = [functools.partial(synthetic_film, seed, 200, noise=0.3) for seed in range(4)]
    baseline = lgss_jax.fit_baseline(name, loaders[:2], loaders[2:3])
    ap = lgss_jax.score([baseline.predict(loaders[3]())])["ap"]
    assert ap < 0.2 if name == "random" else ap > 0.25
    assert not baseline.predict(synthetic_film(0, 2)).prediction.any()


def test_span_totals_against_brute_force():
    gains = np.random.default_rng(0).normal(size=(80, 64)).astype("f")
    for end, more in ((5, 0), (5, 5), (79, 63), (70, 9)):
        assert _by_end(gains)[end, more] == pytest.approx(
            sum(gains[end - more + k, k] for k in range(more + 1)), abs=1e-4
        )


@pytest.mark.parametrize("seed", range(12))
def test_views_keep_labels_true(seed):
    film = synthetic_film(seed, 80)
    scene = np.append(0, film.boundary.cumsum())
    order, labels = augmentation.rearranged(np.random.default_rng(seed), film.boundary)
    assert len(set(order)) == len(order) and (labels == (np.diff(scene[order]) != 0)).all()
    order, labels = augmentation.spliced(np.random.default_rng(seed), film.boundary)
    assert sorted(order) == list(range(80)) and (labels == (np.diff(order) != 1)).all()


def test_pretraining_needs_no_labels_and_fine_tuning_starts_from_it(films, tmp_path):
    for seed in range(10, 14):
        synthetic_film(seed, 60, WIDTHS).replace(boundary=None).save(tmp_path / f"raw/{seed}.npz")
    config = lgss_jax.load_config("pretrain", {**TINY, "data.path": str(tmp_path / "raw")})
    pretrained = lgss_jax.train(config, tmp_path / "pre")
    gentle = {"init": str(tmp_path / "pre"), "optimizer.learning_rate": 1e-7, "seed": 5}
    tuned = lgss_jax.train(tiny_config(films, **gentle), tmp_path / "tuned")
    kernels = [model.variables["params"]["place"]["hidden"]["kernel"] for model in (pretrained, tuned)]
    np.testing.assert_allclose(*kernels, atol=1e-4)
    with pytest.raises(InputError, match="but here it is"):
        lgss_jax.train(tiny_config(films, **gentle, **{"model.lstm_units": 4}), tmp_path / "other")


@pytest.mark.parametrize("table", range(3, 8))
def test_every_tables_rows_are_valid_configs(table):
    rows = lgss_jax.load_config(f"table{table}").rows(["place", "cast", "audio"])
    assert len({row.label for row in rows}) == len(rows) > 4
    for row in rows:
        lgss_jax.load_config(row.config, row.overrides)


def test_the_runner_writes_its_table_and_resumes(films, tmp_path, monkeypatch):
    quick = {**TINY, "epochs": 1}
    rows = [
        Row("chance", baseline="random"),
        Row("local", {**quick, "grouping.enabled": False}),
        Row("grouped", quick),
    ]
    config = experiment_config("mine", "Mine", lambda _: rows)
    config.update(seeds=1, data={"path": str(films), "folds": 3})
    result = lgss_jax.run_experiment(config, tmp_path)
    assert len(list(tmp_path.glob("runs/*"))) == 3
    saved = list(csv.DictReader(Path(result["csv"]).read_text().splitlines()))
    assert [row["method"] for row in saved] == ["chance", "local", "grouped"]
    assert all(row["ap_low"] <= row["ap"] <= row["ap_high"] for row in result["rows"])
    monkeypatch.setattr("lgss_jax.experiments.runner.train", None)
    assert lgss_jax.run_experiment(config, tmp_path) == result
