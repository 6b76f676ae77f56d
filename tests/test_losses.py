import itertools

import jax
import numpy as np
import optax
import pytest
from scipy.special import logsumexp

from lgss_jax import load_config, losses
from lgss_jax.film import scene_spans
from lgss_jax.training.optimizer import learning_rates

RANDOM = np.random.default_rng(0)
LOGITS = RANDOM.normal(size=(3, 6, 2)).astype("f")
LABELS = np.array([[0, 1, 0, 0, 1, 0], [1, -1, 0, -1, 0, 0], [-1] * 6])
LOG_ODDS = LOGITS[..., 1] - LOGITS[..., 0]


def test_cross_entropy_and_focal_match_optax():
    weights = np.select([LABELS == 0, LABELS == 1], [0.25, 0.75])
    plain = optax.softmax_cross_entropy_with_integer_labels(LOGITS, LABELS.clip(0))
    np.testing.assert_allclose(losses.cross_entropy(LOGITS, LABELS, (0.25, 0.75)), weights * plain, atol=1e-6)
    focal = optax.sigmoid_focal_loss(LOG_ODDS, LABELS.clip(0), alpha=0.75, gamma=1.5) * (LABELS >= 0)
    np.testing.assert_allclose(losses.focal(LOGITS, LABELS, (0.25, 0.75), gamma=1.5), focal, atol=1e-6)
    assert np.isfinite(jax.grad(lambda x: losses.focal(x, LABELS, gamma=0.5).sum())(1e4 * LOGITS)).all()


@pytest.mark.parametrize(
    ("beta", "ratio"), [(0.0, 1.0), (0.99, (1 - 0.99**900) / (1 - 0.99**100)), (1 - 1e-9, 9.0)]
)
def test_class_balanced_weights(beta, ratio):
    labels = np.array([0, 1])
    weights = losses.class_balanced(np.zeros((2, 2)), labels, (900, 100), beta) / np.log(2)
    assert (weights[1] / weights[0], weights @ np.array([0.9, 0.1])) == pytest.approx((ratio, 1), rel=1e-4)


@pytest.mark.parametrize("band", [3, 7])
def test_the_crf_loss_against_every_split(band):
    spans = np.random.default_rng(band).normal(size=(3, 7, band)).astype("f")
    splits = np.array(list(itertools.product([0, 1], repeat=6)))
    found = jax.jit(losses.crf)(LOGITS, LABELS, spans)
    assert not found[LABELS == -1].any()
    for log_odds, labels, own_spans, shares in zip(LOG_ODDS, LABELS, spans, found, strict=True):
        totals = splits @ log_odds
        for number, split in enumerate(splits):
            for first, last in scene_spans(split == 1):
                for start in range(first, last + 1, band):
                    end = min(start + band - 1, last)
                    totals[number] += own_spans[end, end - start]
        agree = (splits == labels)[:, labels >= 0].all(axis=1)
        assert shares.sum() == pytest.approx(logsumexp(totals) - logsumexp(totals[agree]), abs=1e-4)


def test_without_scene_scores_the_crf_has_the_gradient_of_cross_entropy():
    crf = jax.jit(jax.grad(lambda logits: losses.crf(logits, LABELS, np.zeros((3, 7, 7), "f")).sum()))
    plain = jax.grad(lambda logits: losses.cross_entropy(logits, LABELS).sum())
    np.testing.assert_allclose(crf(LOGITS), plain(LOGITS), atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, lambda step: 0.01 if step < 20 else 0.001),
        ({"schedule": "cosine"}, optax.warmup_cosine_decay_schedule(0.0, 0.01, 2, 40)),
        ({"schedule": "constant", "warmup": 0.25}, optax.linear_schedule(0.0, 0.01, 10)),
        ({"schedule": optax.exponential_decay(0.1, 5, 0.5)}, lambda step: 0.1 * 0.5 ** (step / 5)),
        (
            {"schedule": lambda peak, total_steps: optax.linear_schedule(peak, 0, total_steps)},
            lambda step: 0.01 * (1 - step / 40),
        ),
    ],
)
def test_schedules(settings, expected):
    config = load_config("paper", {f"optimizer.{key}": value for key, value in settings.items()})
    rates = learning_rates(config.optimizer, epochs=4, steps_per_epoch=10)
    np.testing.assert_allclose(rates, [expected(step) for step in range(40)], atol=1e-7)
