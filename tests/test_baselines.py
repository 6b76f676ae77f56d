import functools
import itertools

import numpy as np
import pytest

import lgss_jax
from lgss_jax import Film, InputError, synthetic_film
from lgss_jax.experiments import baselines
from lgss_jax.experiments.baselines import fitting, graphs, sequential
from lgss_jax.experiments.baselines.scorer import unit_vectors

CLEAR_FILMS = [functools.partial(synthetic_film, seed, 200, noise=0.3) for seed in range(4)]
INFORMED = [name for name in baselines.NAMES if name != "random"]


@functools.cache
def fitted(name):
    return lgss_jax.fit_baseline(name, CLEAR_FILMS[:2], CLEAR_FILMS[2:3])


def two_scenes(first_shots, second_shots):
    """Each scene's shots are nearly the same, and unrelated to the other's."""
    shots = first_shots + second_shots
    film = synthetic_film(0, shots).replace(present={})
    scene = np.repeat([0, 1], [first_shots, second_shots])
    random = np.random.default_rng(0)
    features = {}
    for name, rows in film.features.items():
        features[name] = random.normal(size=(2, rows.shape[1]))[scene] + random.normal(0, 0.05, rows.shape)
    return film.replace(features=features, boundary=np.diff(scene))


def random_vectors(seed, shots):
    """Three loose scenes in few dimensions, so that the best split depends on the price of a cut."""
    scenes = np.array([[1, 0, 0], [-1, 0.5, 0], [0, -1, 1]]).repeat(3, axis=0)[:shots]
    vectors = np.random.default_rng(seed).normal(scenes, 0.4).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("name", baselines.NAMES)
def test_baselines_beat_chance_on_clear_scenes(name):
    ap = lgss_jax.score([fitted(name).predict(CLEAR_FILMS[3]())])["ap"]
    if name == "random":
        assert ap < 0.2
    else:
        assert ap > 0.25


@pytest.mark.parametrize("name", INFORMED)
@pytest.mark.parametrize("lengths", [(2, 2), (2, 3), (3, 2)])
def test_the_smallest_films_that_are_scored(name, lengths):
    film = two_scenes(*lengths)
    scores = fitted(name).predict(film).scores
    assert ((scores >= 0) & (scores <= 1)).all()
    assert scores[film.boundary == 1].min() > scores[film.boundary == 0].max() + 0.05


def test_random_scores_follow_the_seed_and_the_films_name():
    film = two_scenes(2, 2)
    scores = fitted("random").predict(film).scores.tolist()
    assert fitted("random").predict(film).scores.tolist() == scores
    assert fitted("random").predict(film.replace(name="other")).scores.tolist() != scores
    assert (
        lgss_jax.fit_baseline("random", [], CLEAR_FILMS[2:3], seed=1).predict(film).scores.tolist() != scores
    )


@pytest.mark.parametrize("shots", [1, 2, 3])
def test_shorter_films_are_left_whole(shots):
    cuts_everywhere = baselines.Baseline(lambda vectors, _: np.ones(len(vectors) - 1), seed=0)
    assert cuts_everywhere.predict(synthetic_film(0, shots)).prediction.tolist() == [False] * (shots - 1)
    assert cuts_everywhere.predict(synthetic_film(0, 4)).prediction.all()


def test_bad_input_is_named():
    with pytest.raises(InputError, match="no baseline 'best'; there are random, "):
        lgss_jax.fit_baseline("best", [], [])
    unlabelled = synthetic_film(7, 10).replace(boundary=None)
    with pytest.raises(InputError, match="synthetic_007: no 'boundary' labels"):
        lgss_jax.fit_baseline("random", [], [lambda: unlabelled])
    frames = np.arange(fitting.MAX_SHOTS + 1)
    with pytest.raises(InputError, match=r"long: .* up to 5,000 shots"):
        fitted("random").predict(Film("long", np.column_stack([frames, frames])))


def han_score(scene):
    if len(scene) == 1:
        return 0.0
    total = 0.0
    for index, shot in enumerate(scene):
        cosines = np.delete(scene, index, axis=0) @ shot
        total += cosines.mean() + 1 / (1 + np.exp(-cosines.max()))
    return total


def rotman_score(scene):
    return -sum(1 - a @ b for a, b in itertools.combinations(scene, 2)) / 10


def tapaswi_score(scene):
    total = 0.0
    for index in range(1, len(scene)):
        cosines = scene[:index] @ scene[index]
        total += (cosines.mean() + cosines.max()) * (1 - (index / 64) ** 2 / 2)
    return total


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "scene_score"), [("dp", han_score), ("grouping", rotman_score), ("storygraph", tapaswi_score)]
)
def test_each_dp_against_every_split(name, scene_score, seed):
    scorer, vectors = fitted(name).scorer, random_vectors(seed, 8)
    splits = np.array(list(itertools.product([0, 1], repeat=7)))
    totals = []
    for split in splits:
        scenes = np.split(vectors.astype(float), np.flatnonzero(split) + 1)
        totals.append(sum(scene_score(scene) for scene in scenes))
    priced = np.array(totals) - scorer.prices[:, None] * splits.sum(axis=1)
    runner_up, best = np.sort(priced, axis=1)[:, -2:].T
    assert (best - runner_up).min() > 1e-4  # So rounding cannot choose another split.
    expected = splits[priced.argmax(axis=1)].mean(axis=0)
    assert len(set(expected)) > 1

    width = unit_vectors(CLEAR_FILMS[0]()).shape[1]  # The other tests have compiled this one.
    padded = np.pad(vectors, ((0, 0), (0, width - 3)))
    assert scorer(padded, np.random.default_rng(0)).tolist() == expected.tolist()


def test_scene_totals_up_to_the_bands_edge():
    gains = np.random.default_rng(0).normal(size=(80, 64)).astype(np.float32)
    totals = np.asarray(sequential.scene_totals(gains))
    for last, earlier in ((5, 0), (5, 5), (79, 63), (70, 9)):
        first = last - earlier
        expected = sum(gains[shot, shot - first] for shot in range(first, last + 1))
        assert totals[last, earlier] == pytest.approx(expected, abs=1e-4)


def test_alignment_against_every_alignment():
    random = np.random.default_rng(0)
    likeness = random.uniform(-1, 1, (4, 4))
    before, after = random.integers(4, size=(2, 3, 30))
    expected = []
    for left, right in zip(before.T, after.T, strict=True):
        totals = []
        for matched in range(4):
            for a, b in itertools.product(*(itertools.combinations(side, matched) for side in (left, right))):
                gaps = 2 * (3 - matched)
                totals.append(likeness[list(a), list(b)].sum() - 0.5 * gaps)
        expected.append(max(totals))
    assert graphs.alignment_scores(before, after, likeness) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_graph_cut_against_plain_recursion(seed):
    vectors = random_vectors(seed, 9)

    def scores(weights, ceiling):
        if len(weights) == 1:
            return []
        costs = []
        for split in range(1, len(weights)):
            across = weights[:split, split:].sum()
            costs.append(across / weights[:split].sum() + across / weights[split:].sum())
        split = 1 + np.argmin(costs)
        score = np.clip(1 - min(costs), 0, ceiling)
        return [*scores(weights[:split, :split], score), score, *scores(weights[split:, split:], score)]

    expected = scores(graphs.affinity(vectors, graphs.SCENE_REACH).astype(float), 1.0)
    assert graphs.graph_cut(vectors, np.random.default_rng(0)) == pytest.approx(expected, abs=1e-5)
