"""From a config and its films to the windows that a step sees."""

import itertools
import shutil

import numpy as np
import pytest
from conftest import tiny_config, write_films

from lgss_jax import Film, InputError, load_config, synthetic_film
from lgss_jax.models import LGSS
from lgss_jax.training.input import augmentation
from lgss_jax.training.input.dataset import open_dataset
from lgss_jax.training.input.windows import WindowPlan
from lgss_jax.training.leaks import fingerprints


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
        open_dataset(tiny_config(tmp_path), LGSS())
    assert "odd.npz" in str(error.value)


def test_empty_split_and_leaks(tmp_path):
    data = tiny_config(tmp_path)
    write_films(tmp_path / "train", 2)
    with pytest.raises(InputError, match="the val split is empty"):
        open_dataset(data, LGSS())
    write_films(tmp_path / "val", 1)
    with pytest.raises(InputError, match="'synthetic_000' is also at"):
        open_dataset(data, LGSS())
    shutil.move(tmp_path / "val/synthetic_000.npz", tmp_path / "val/renamed.npz")
    with pytest.raises(InputError, match=r"renamed.npz \(val\) is a copy of"):
        open_dataset(data, LGSS())


def test_modalities_can_be_chosen(films):
    dataset = open_dataset(tiny_config(films, **{"data.modalities": "cast"}), LGSS())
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


@pytest.mark.parametrize(
    ("config", "key"),
    [("table3", "model.weights.place"), ("default", "model.weights.place"), ("table3", "loss.gamma")],
)
def test_a_key_of_another_kind_of_config_is_unknown(config, key):
    with pytest.raises(InputError, match=f"unknown config key '{key}'"):
        load_config(config, {key: "1"})


def test_a_copy_is_known_in_any_form_and_other_films_are_not_taken_for_one():
    film = synthetic_film(0, 80)
    half = {name: rows.astype(np.float16) for name, rows in film.features.items()}
    other_encoder = {"place": np.random.default_rng(1).normal(size=(80, 5))}
    regular = 96 * np.arange(80)[:, None] + [0, 95]
    copies = [
        film.with_modalities(["cast"]).replace(shots=regular, boundary=None),
        film.replace(features=half, boundary=None),
        film.replace(features=other_encoder, present={}),
    ]
    assert all(set(fingerprints(copy)) & set(fingerprints(film)) for copy in copies)
    strangers = [
        Film(
            "a",
            regular,
            {"place": other.features["place"], "audio": np.zeros((80, 3))},
            boundary=np.zeros(79),
        )
        for other in (film, synthetic_film(1, 80))
    ]
    assert not set(fingerprints(strangers[0])) & set(fingerprints(strangers[1]))


@pytest.mark.parametrize("seed", range(12))
def test_augmented_labels_agree_with_the_shots_that_they_separate(seed):
    """Each shot carries its own number, and its scene's, through the edit."""
    lengths = np.random.default_rng(seed).integers(1, 9, 15)
    scene = np.repeat(np.arange(15), lengths)
    tags = np.column_stack([np.arange(len(scene)), scene]).astype(float)
    film = Film("a", np.arange(2 * len(scene)).reshape(-1, 2), {"tags": tags}, boundary=np.diff(scene))

    copy = augmentation.edited(film, augmentation.rearranged(np.random.default_rng(seed), film.boundary))
    runs = np.split(copy.features["tags"][:, 1], np.flatnonzero(copy.boundary) + 1)
    assert all(len(set(run)) == 1 for run in runs) and len({run[0] for run in runs}) == len(runs)
    assert len(set(copy.features["tags"][:, 0])) == len(copy) > len(film) / 2

    copy = augmentation.edited(film, augmentation.spliced(np.random.default_rng(seed), len(film)))
    runs = [run.tolist() for run in np.split(copy.features["tags"][:, 0], np.flatnonzero(copy.boundary) + 1)]
    assert [shot for run in sorted(runs) for shot in run] == list(range(len(film)))
    assert all(before[-1] + 1 != after[0] for before, after in itertools.pairwise(runs))


def test_an_unknown_label_stays_unknown_when_shots_are_dropped():
    for seed in range(20):
        edit = augmentation.rearranged(np.random.default_rng(seed), np.full(30, -1))
        assert set(edit.labels) == {-1}
