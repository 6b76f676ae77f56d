"""Simulated films, the dataset of them, and training on them."""

import jax
import numpy as np
import pytest

import lgss_jax
from lgss_jax import InputError, simulated_film
from lgss_jax.cut_evidence import CutEvidence
from lgss_jax.data.splits import find_films
from lgss_jax.film import scene_spans
from lgss_jax.metrics import average_precision
from lgss_jax.scenes.fusion_input import fusion_input
from lgss_jax.scenes.similarity import unit_rows
from lgss_jax.simulation.films import from_seed
from lgss_jax.training.default_recipe import default_model
from lgss_jax.training.pretraining import network_features, whole_film_logits


@pytest.fixture(scope="module")
def films():
    return [simulated_film(seed) for seed in range(120)]


def used(film):
    return [name for name, mask in film.present.items() if mask.any()]


def test_a_seed_fixes_a_film_of_any_length(films):
    np.testing.assert_equal(simulated_film(3).to_arrays(), films[3].to_arrays())
    assert [len(simulated_film(0, shots)) for shots in (1, 2, 512)] == [1, 2, 512]
    with pytest.raises(InputError, match="1 to 4,096 shots"):
        simulated_film(0, 5000)


def test_scenes_are_about_as_long_as_real_ones(films):
    sizes = np.concatenate([np.diff(scene_spans(film.boundary == 1))[:, 0] + 1 for film in films])
    assert 4 <= np.median(sizes) <= 8 and 9 < sizes.mean() < 14 and 18 < np.percentile(sizes, 90) < 32
    lengths = [np.diff(film.seconds)[:, 0] for film in films]
    by_length = [average_precision(f.boundary, s[1:] * s[:-1]) for f, s in zip(films, lengths, strict=True)]
    assert 0.15 < np.mean(by_length) < 0.27


def test_modalities_run_from_useless_to_clear(films):
    gains = []
    for film in films:
        for name in used(film):
            rows = unit_rows(film, name)
            gains.append(
                average_precision(film.boundary, -np.vecdot(rows[1:], rows[:-1])) - film.boundary.mean()
            )
    assert np.mean(np.less(gains, 0.02)) > 0.05 and np.mean(np.greater(gains, 0.75)) > 0.02
    assert {len(used(film)) for film in films} == set(range(1, 8))
    assert any(0.2 < film.mask("look0").mean() < 0.9 for film in films)


def test_evidence_is_absent_useless_or_telling(films):
    cuts = [(CutEvidence(*film.features["cut"][:-1].T), film.boundary) for film in films]
    of_sound = [average_precision(labels, cut.sound_change) for cut, labels in cuts if cut.has_sound.all()]
    assert 20 < len(of_sound) < 60 and min(of_sound) < 0.15 and max(of_sound) > 0.8
    labels = np.concatenate([film.boundary for film in films])
    fades, lines = (
        np.concatenate([getattr(cut, key) for cut, _ in cuts]) > 0 for key in ("fade", "line_spans")
    )
    assert labels[lines].mean() < labels.mean() < 0.5 < labels[fades].mean() < 1


def test_clips_have_one_scene_or_a_few():
    boundaries = [simulated_film(seed, clip=True).boundary.sum() for seed in range(40)]
    assert {0, 1} < set(boundaries) and max(boundaries) < 8


@pytest.mark.parametrize("shots", [5, 300])
def test_training_sees_a_film_as_inference_does(shots):
    members = lgss_jax.SceneModel.load().variables["params"]["member"]
    model = default_model({"params": jax.tree.map(lambda weights: weights[0], members)})
    film = simulated_film(1, shots)
    drawn = from_seed(np.uint32(1), np.int32(shots), True, size=512)
    drawn = drawn._replace(seconds=np.pad(np.diff(film.seconds)[:, 0], (0, 512 - shots), constant_values=1))

    @jax.jit
    def in_training(drawn):
        batch = jax.tree.map(lambda rows: rows[None, :504], network_features(drawn))
        return model.module.apply(model.variables, batch, method=whole_film_logits)[0]

    assert fusion_input(film).features["links"].shape[1] == 7
    expected = np.diff(in_training(drawn))[: shots - 1, 0]
    np.testing.assert_allclose(model.draft(film).network_log_odds, expected, atol=5e-3)


def test_the_dataset(tmp_path):
    statistics = lgss_jax.prepare("simulated", None, tmp_path, films=4)
    splits = find_films(tmp_path / "simulated")
    assert {split: len(refs) for split, refs in splits.items()} == {"train": 2, "val": 1, "test": 1}
    assert sum(len(ref.load()) for refs in splits.values() for ref in refs) == statistics["shots"]
    with pytest.raises(InputError, match="needs the folder"):
        lgss_jax.prepare("bbc", None, tmp_path)
