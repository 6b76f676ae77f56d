import shutil
import sys

import numpy as np
import pytest
from conftest import tiny_config, write_films

from lgss_jax import Film, InputError, load_config, prepare, synthetic_film
from lgss_jax.data.splits import find_films, split_films
from lgss_jax.training.input.dataset import open_dataset
from lgss_jax.training.input.windows import WindowPlan


def test_folds_test_each_film_once(films):
    folds = [split_films(films, 3, fold) for fold in range(3)]
    everything = sorted(path.stem for path in films.iterdir())
    assert sorted(film.name for fold in folds for film in fold["test"]) == everything
    for fold in folds:
        assert sorted(film.name for split in fold.values() for film in split) == everything


def test_prepared_dataset_gives_back_the_films(tmp_path):
    originals = [synthetic_film(n, n, {"cast": 3, "my sound": (4, 2)}) for n in (1, 2, 30)]
    for split, film in zip(("train", "Val", "test"), originals, strict=True):
        film.replace(fps=30000 / 1001).save(tmp_path / "in" / split / f"{film.name}.npz")
    assert prepare("feature_files", tmp_path / "in", tmp_path / "out")["shots"] == 33
    for split, [ref] in find_films(tmp_path / "out").items():
        original = find_films(tmp_path / "in")[split][0].load()
        for field in ("name", "shots", "boundary", "features", "seconds", "fps", "encoders"):
            np.testing.assert_equal(getattr(ref.load(), field), getattr(original, field))
        np.testing.assert_equal(ref.load().mask("cast"), original.mask("cast"))
    assert "tensorflow" not in sys.modules
    with pytest.raises(InputError, match="already holds"):
        prepare("feature_files", tmp_path / "in", tmp_path / "out")


@pytest.mark.parametrize(
    ("widths", "cause"),
    [
        ({"place": 17, "cast": 8}, "'place' has width 1[67], but .* has 1[67]"),
        ({"place": 16}, "modality 'cast'"),
    ],
)
def test_films_that_disagree(tmp_path, widths, cause):
    synthetic_film(9, 20, widths).save(write_films(tmp_path) / "odd.npz")
    with pytest.raises(InputError, match=cause) as error:
        open_dataset(tiny_config(tmp_path))
    assert "odd.npz" in str(error.value)


def test_empty_split_and_leaks(tmp_path):
    data = tiny_config(tmp_path)
    write_films(tmp_path / "train", 2)
    with pytest.raises(InputError, match="the val split is empty"):
        open_dataset(data)
    write_films(tmp_path / "val", 1)
    with pytest.raises(InputError, match="'synthetic_000' is also at"):
        open_dataset(data)
    shutil.move(tmp_path / "val/synthetic_000.npz", tmp_path / "val/renamed.npz")
    with pytest.raises(InputError, match=r"renamed.npz \(val\) is a copy of"):
        open_dataset(data)


def test_modalities_can_be_chosen(films):
    dataset = open_dataset(tiny_config(films, **{"data.modalities": "cast"}))
    assert dataset.schema.shapes == {"cast": (8,)}
    assert isinstance(dataset.splits["train"][0].load(), Film)


@pytest.mark.parametrize("epoch", range(5))
def test_an_epoch_visits_each_labelled_cut_once(epoch):
    labels = [np.random.default_rng(n).integers(-1, 2, n) for n in (0, 1, 4, 37, 100)]
    plan = WindowPlan(labels, window=10, context=2, batch_size=6, part_size=4, devices=3, seed=0)
    shots, seen = plan.epoch(epoch)
    before, after = shots[..., 1:-2][seen >= 0], shots[..., 2:-1][seen >= 0]
    flat = np.concatenate([np.append(film, -1) for film in labels])
    assert sorted(before) == np.flatnonzero(flat >= 0).tolist()
    assert (after == before + 1).all() and (flat[before] == seen[seen >= 0]).all()


def test_overrides_take_their_keys_type():
    overrides = {"model.use_lstm": "False", "optimizer.class_weights": "(1, 9)", "model.weights.colour": "1"}
    config = load_config("configs/paper.py", {**overrides, "data.path": "2020", "epochs": "4"})
    assert (config.model.use_lstm, config.optimizer.class_weights) == (False, (1.0, 9.0))
    assert (config.model.weights.colour, config.data.path, config.epochs) == (1.0, "2020", 4)
    with pytest.raises(InputError, match="paper: unknown config key 'epoch'; did you mean 'epochs'"):
        load_config("paper", {"epoch": "3"})
    with pytest.raises(InputError, match="'epochs' needs a value like 30, not 'many'"):
        load_config("paper", {"epochs": "many"})
