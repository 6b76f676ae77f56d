import itertools

import jax
import numpy as np
import pytest
from scipy.special import expit, softmax

from lgss_jax import synthetic_film
from lgss_jax.film import scene_spans
from lgss_jax.grouping import Grouping, best_cuts, cut_probabilities, group_films, span_scores, total_score
from lgss_jax.grouping.dp import Problem
from lgss_jax.grouping.films import _group_batch, _padded
from lgss_jax.grouping.super_shots import pooled_problem, refine
from lgss_jax.scenes.similarity import shot_vectors


def g(vectors):
    """Equation 6's score of one scene, as the paper writes it."""
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    others = [np.delete(unit, k, 0) @ unit[k] for k in range(len(unit))]
    return sum(cosines.mean() + expit(cosines.max()) for cosines in others if len(cosines))


@jax.jit(static_argnums=(3,))
def solve(vectors, cuts, counts, band):
    problem = Problem(span_scores(vectors, band), cuts, 8, counts)
    return total_score(problem), best_cuts(problem), cut_probabilities(problem)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("band", [3, 10])
@pytest.mark.parametrize("counts", [None, (2, 3)])
def test_dp_against_brute_force(seed, band, counts):
    random = np.random.default_rng(seed)
    vectors, cuts = random.normal(size=(11, 4)), random.normal(size=11)  # The last three are padding.
    splits = [np.array(split) for split in itertools.product([False, True], repeat=7)]
    splits = [split for split in splits if counts is None or split.sum() + 1 in counts]

    def total(split):
        scenes = [vectors[first : last + 1] for first, last in scene_spans(split)]
        return cuts[:7] @ split + sum(g(s[at : at + band]) for s in scenes for at in range(0, len(s), band))

    totals = np.array([total(split) for split in splits])
    best, chosen, probabilities = solve(vectors, cuts, counts and np.isin(np.arange(6), counts), band)
    assert best == pytest.approx(totals.max(), abs=1e-4)
    assert chosen.tolist() == [*splits[totals.argmax()], *[False] * 4]
    np.testing.assert_allclose(probabilities[:7], softmax(totals) @ np.array(splits), atol=1e-4)


def test_refinement_raises_the_objective():
    film = synthetic_film(0, 100)
    padded = _padded(shot_vectors(film), np.zeros(99), film.edges, np.arange(2, 99, 3), 128, Grouping())
    value = jax.jit(lambda steps: total_score(pooled_problem(padded, refine(padded, 1.0, steps, 0.5), 1.0)))
    assert value(0) < value(1) < value(4)


def test_grouping_mends_noisy_scores_with_few_compilations():
    films = [synthetic_film(seed, 20 + 12 * seed) for seed in range(40)]
    random = np.random.default_rng(0)
    odds = [4.0 * film.boundary - 3 + 1.5 * random.normal(size=len(film) - 1) for film in films]
    before = _group_batch._cache_size()
    results = group_films([shot_vectors(film) for film in films], odds, Grouping())
    assert _group_batch._cache_size() <= before + 2
    truth = np.concatenate([film.boundary == 1 for film in films])
    errors = (np.concatenate([result.prediction for result in results]) != truth).sum()
    assert errors < 0.8 * ((np.concatenate(odds) > 0) != truth).sum()
    alone = group_films([shot_vectors(films[7])], [odds[7]], Grouping())[0]
    np.testing.assert_allclose(alone.scores, results[7].scores, atol=1e-4)


@pytest.mark.parametrize("shots", [1, 2, 5, 250])
def test_a_film_of_one_scene_stays_whole(shots):
    [result] = group_films([shot_vectors(synthetic_film(0, shots))], [np.full(shots - 1, -9.0)], Grouping())
    assert result.prediction.tolist() == [False] * (shots - 1)
    assert (result.scores < 0.1).all()


def test_a_length_penalty_splits_only_long_scenes():
    odds = np.where(np.isin(np.arange(39), [3, 23]), -0.5, -9.0)
    odds[7] = 9.0
    for penalty, cuts in ((0.0, [7]), (0.002, [7, 23])):
        settings = Grouping(super_shot_share=1.0, cohesion=0.0, length_penalty=penalty)
        [grouped] = group_films([np.ones((40, 2), np.float32)], [odds], settings)
        assert np.flatnonzero(grouped.prediction).tolist() == cuts


def test_the_papers_objective_keeps_to_its_range_of_scenes():
    films = [synthetic_film(0, shots) for shots in (1, 2, 5, 240)]
    odds = [np.random.default_rng(0).normal(size=len(film) - 1) for film in films]
    results = group_films([shot_vectors(film, centre=False) for film in films], odds, Grouping("paper"))
    scenes = [result.prediction.sum() + 1 for result in results]
    assert scenes[:3] == [1, 1, 1] and 8 <= scenes[3] <= 64
