import itertools

import jax
import numpy as np
import pytest
from scipy.special import expit, logit, softmax

from lgss_jax import InputError, synthetic_film
from lgss_jax.film import scene_spans
from lgss_jax.grouping import (
    Grouping,
    Problem,
    best_cuts,
    cut_probabilities,
    group_film,
    span_scores,
    total_score,
)
from lgss_jax.grouping.candidates import ScoredShots, super_shots
from lgss_jax.grouping.films import compiled_group
from lgss_jax.grouping.super_shots import Objective, Refinement, pooled_problem, refine
from lgss_jax.scenes.similarity import shot_vectors


def g(vectors):
    """Equation 6's score of one scene, as the paper writes it."""
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    others = [np.delete(unit, k, 0) @ unit[k] for k in range(len(unit))]
    return sum(cosines.mean() + expit(cosines.max()) for cosines in others if len(cosines))


@jax.jit(static_argnums=1)
def solve(vectors, band, cuts, *constraints):
    problem = Problem(span_scores(vectors, band), cuts, 8, *constraints)
    return total_score(problem), best_cuts(problem), cut_probabilities(problem)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("band", [3, 10])
@pytest.mark.parametrize("counts", [None, (2, 3)])
@pytest.mark.parametrize("is_constrained", [False, True])
def test_dp_against_brute_force(seed, band, counts, is_constrained):
    random = np.random.default_rng(seed)
    vectors, cuts = random.normal(size=(11, 4)), random.normal(size=11)  # The last three are padding.
    splits = [np.array(split) for split in itertools.product([False, True], repeat=7)]
    splits = [split for split in splits if counts is None or split.sum() + 1 in counts]
    constraints = [counts and np.isin(np.arange(6), counts)]
    if is_constrained:
        decided = np.full(11, -1)
        decided[[3 + seed % 2, seed % 3]] = 1, 0
        constraints += [decided, np.full(11, 2)]
        splits = [split for split in splits if (split == decided[:7])[decided[:7] >= 0].all()]
        splits = [split for split in splits if np.diff(scene_spans(split)).min() >= 1]

    def total(split):
        scenes = [vectors[first : last + 1] for first, last in scene_spans(split)]
        return cuts[:7] @ split + sum(g(s[at : at + band]) for s in scenes for at in range(0, len(s), band))

    totals = np.array([total(split) for split in splits])
    best, chosen, probabilities = solve(vectors, band, cuts, *constraints)
    assert best == pytest.approx(totals.max(), abs=1e-4)
    assert chosen.tolist() == [*splits[totals.argmax()], *[False] * 4]
    np.testing.assert_allclose(probabilities[:7], softmax(totals) @ np.array(splits), atol=1e-4)


def test_refinement_raises_the_objective():
    film, objective = synthetic_film(0, 100), Objective(1.0, 0.0)
    scored = ScoredShots(shot_vectors(film), np.zeros(99), film.edges)
    padded = super_shots(scored, np.arange(2, 99, 3), 128, Grouping())

    @jax.jit
    def value(steps):
        log_weights = refine(padded, objective, Refinement(steps, 0.5))
        return total_score(pooled_problem(padded, log_weights, objective))

    assert value(0) < value(1) < value(4)


def test_grouping_mends_noisy_scores_with_few_compilations():
    films = [synthetic_film(seed, 20 + 12 * seed) for seed in range(40)]
    random = np.random.default_rng(0)
    odds = [4.0 * film.boundary - 3 + 1.5 * random.normal(size=len(film) - 1) for film in films]
    before = compiled_group.jitted()._cache_size()
    results = [group_film(shot_vectors(f), own, Grouping()) for f, own in zip(films, odds, strict=True)]
    assert compiled_group.jitted()._cache_size() <= before + 2
    truth = np.concatenate([film.boundary == 1 for film in films])
    errors = (np.concatenate([result.prediction for result in results]) != truth).sum()
    assert errors < 0.8 * ((np.concatenate(odds) > 0) != truth).sum()


@pytest.mark.parametrize("shots", [1, 2, 5, 250])
def test_a_film_of_one_scene_stays_whole(shots):
    result = group_film(shot_vectors(synthetic_film(0, shots)), np.full(shots - 1, -9.0), Grouping())
    assert result.prediction.tolist() == [False] * (shots - 1)
    assert (result.scores < 0.1).all()


def chosen_cuts(odds, decided=None, **settings):
    """Of shots that last 4 s each, by the odds alone."""
    shots = len(odds) + 1
    grouping = Grouping(**{"super_shot_share": 1.0, "iterations": 1, "cohesion": 0.0, **settings})
    result = group_film(np.ones((shots, 2), np.float32), odds, grouping, 4.0 * np.arange(shots + 1), decided)
    return np.flatnonzero(result.prediction).tolist()


def test_a_length_penalty_splits_only_long_scenes():
    odds = np.where(np.isin(np.arange(39), [3, 23]), -0.5, -9.0)
    odds[7] = 9.0
    assert chosen_cuts(odds) == [7]
    assert chosen_cuts(odds, length_penalty=0.002) == [7, 23]


@pytest.mark.parametrize("second", [61, 62, 65, 94, 100])
def test_a_least_length_invents_no_cut_in_a_long_scene(second):
    odds = np.where(np.isin(np.arange(119), [29, second]), 9.0, -9.0)
    assert chosen_cuts(odds, min_seconds=30) == [29, second]


def test_decisions_outrank_the_odds_the_super_shots_and_the_least_length():
    odds = np.where(np.isin(np.arange(119), [29, 62, 90]), 9.0, -9.0)
    decided = np.full(119, -1)
    decided[[0, 62, 92, 93]] = 1, 0, 1, 1
    assert chosen_cuts(odds, decided, super_shot_share=0.01) == [0, 29, 90, 92, 93]
    assert chosen_cuts(odds, decided, min_seconds=30) == [0, 29, 92, 93]
    assert chosen_cuts(odds, decided, scenes=4) == [0, 92, 93]
    with pytest.raises(InputError, match="allow 4 to 119 scenes, not 3"):
        chosen_cuts(odds, decided, scenes=3)


def test_a_set_number_of_scenes_needs_little_memory_on_a_long_film():
    scored = ScoredShots(np.ones((15_000, 4), np.float32), np.zeros(14_999), np.arange(15_001.0))
    film = super_shots(scored, np.arange(14_999), 16_384, Grouping(super_shot_share=1.0, scenes=1500))
    program = compiled_group.jitted().lower(film, Objective(1.0, 0.0), None).compile()
    assert program.memory_analysis().temp_size_in_bytes < 500e6


@pytest.mark.parametrize(("shots", "fewest", "most"), [(1, 1, 1), (2, 1, 1), (5, 1, 1), (240, 8, 64)])
def test_the_papers_objective_keeps_to_its_range_of_scenes(shots, fewest, most):
    vectors = shot_vectors(synthetic_film(0, shots), centre=False)
    result = group_film(vectors, np.random.default_rng(0).normal(size=shots - 1), Grouping("paper"))
    assert fewest <= result.prediction.sum() + 1 <= most


def chosen_for_f1(probabilities):
    """Without equation 6, so that the cuts are independent and have these probabilities."""
    settings = Grouping(super_shot_share=1.0, iterations=1, cohesion=0.0, calibrated=True)
    return group_film(np.ones((len(probabilities) + 1, 2)), logit(probabilities), settings).prediction


def test_calibrated_cuts_come_close_to_the_best_expected_f1():
    splits = np.array(list(itertools.product([0, 1], repeat=8)))
    sizes = splits.sum(axis=1)[:, None] + splits.sum(axis=1)
    f1 = np.where(sizes > 0, 2 * splits @ splits.T / sizes.clip(1), 1)
    shortfalls = []
    for probabilities in np.random.default_rng(0).beta(0.6, 2.5, (40, 8)):
        expected = f1 @ np.where(splits, probabilities, 1 - probabilities).prod(axis=1)
        choices = chosen_for_f1(probabilities), probabilities > 0.5
        shortfalls.append([expected.max() - expected[(splits == one).all(axis=1)][0] for one in choices])
    ours, likeliest = np.mean(shortfalls, axis=0)
    assert ours < 0.005 < 0.05 < likeliest


def test_a_cut_in_doubt_is_taken_only_if_the_clip_is_unlikely_to_be_one_scene():
    assert not chosen_for_f1(np.array([0.02, 0.35, 0.02, 0.02])).any()
    assert np.flatnonzero(chosen_for_f1(np.array([0.1, 0.35, *[0.1] * 12]))).tolist() == [1]
