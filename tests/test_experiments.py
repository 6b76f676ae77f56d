import csv
import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import TINY, WIDTHS, tiny_config

import lgss_jax
from lgss_jax import Film, InputError, synthetic_film
from lgss_jax.experiments.rows import Row, experiment_config
from lgss_jax.training.workdir import read_record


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


@pytest.mark.parametrize("table", ["comparison", *(f"table{number}" for number in range(3, 8))])
def test_every_tables_rows_are_valid_configs(table):
    rows = lgss_jax.load_config(table).rows(["place", "cast", "audio"])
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


def test_transfer_rows_start_from_models_of_the_source(films, tmp_path):
    for seed in range(10, 13):
        synthetic_film(seed, 60, WIDTHS).save(tmp_path / f"source/{seed}.npz")
    for number, path in enumerate(sorted(films.iterdir())):
        film = Film.load(path)
        film = film.replace(annotators={"first": film.boundary, "late": np.roll(film.boundary, 1)})
        film.save(tmp_path / "target" / ("train", "val", "test")[number % 3] / path.name)
    quick = {**TINY, "epochs": 1}
    shipped = lgss_jax.load_config("table7").rows(list(WIDTHS))
    rows = [
        dataclasses.replace(row, overrides=quick)
        for row in shipped
        if row.pretraining and row.config == "paper"
    ]
    config = experiment_config("transfer", "Transfer", lambda _: rows)
    config.update(seeds=1, data={"path": str(tmp_path / "target"), "source": str(tmp_path / "source")})
    result = lgss_jax.run_experiment(config, tmp_path / "out")
    for row in result["rows"]:
        assert row["ap/first"] == row["ap"] != row["ap/late"] and 0 < row["auc"] < 1
    assert "AP by annotator" in Path(result["markdown"]).read_text()

    records = {folder: read_record(folder) for folder in tmp_path.glob("out/runs/*")}
    sources = [Path(record["config"]["init"]) for record in records.values() if record["config"]["init"]]
    assert len(records) == 4 and len(sources) == 2
    assert {records[source]["config"]["data"]["made_up_labels"] for source in sources} == {False, True}
    assert all(records[source]["films"]["train"].keys() < {"10", "11", "12"} for source in sources)

    shutil.copy(next(tmp_path.glob("target/test/*")), tmp_path / "source/renamed.npz")
    with pytest.raises(InputError, match=r"is a copy of .*renamed\.npz"):
        lgss_jax.run_experiment(config, tmp_path / "out")
