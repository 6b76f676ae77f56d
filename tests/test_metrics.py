import json

import numpy as np
import pytest
from conftest import lgss
from sklearn.metrics import average_precision_score

from lgss_jax import Film, score, synthetic_film
from lgss_jax.metrics import average_precision, mean_iou


def test_golden(shared):
    result = json.loads(lgss("score", *sorted(shared.glob("golden/metrics/*.npz")), "--json").stdout)
    for key, value in json.loads((shared / "golden/metrics/expected.json").read_text()).items():
        assert result[key] == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_against_references(seed):
    random = np.random.default_rng(seed)
    shots = synthetic_film(seed, 30).shots
    truth, predicted = np.append(True, random.random(28) < 0.2), random.random(29) < 0.3
    scores = random.integers(5, size=29) / 4
    assert average_precision(truth, scores) == pytest.approx(average_precision_score(truth, scores))

    def frames(cuts):
        scene = np.repeat(np.append(0, cuts.cumsum()), shots[:, 1] - shots[:, 0] + 1)
        return [set(np.flatnonzero(scene == number)) for number in np.unique(scene)]

    iou = np.array([[len(a & b) / len(a | b) for a in frames(truth)] for b in frames(predicted)])
    assert mean_iou(shots, truth, predicted) == pytest.approx((iou.max(0).mean() + iou.max(1).mean()) / 2)


def film_of(boundary, scores, fps=10):
    starts = 20 * np.arange(len(boundary) + 1)
    return Film("a", np.stack([starts, starts + 19], 1), boundary=boundary, scores=scores, fps=fps)


def test_recall_within_three_seconds():
    labels, scores = [1, 0, 0, 0, 0, 1], [0, 1, 0, 1, 0, 0]
    assert score([film_of(labels, scores)])["recall_at_3s"] == 0.5
    assert score([film_of(labels, scores, fps=40 / 3)])["recall_at_3s"] == 1


def test_unknown_labels_are_masked():
    result = score([film_of([0, -1, 1], [0.1, 0.99, 0.9])])
    assert (result["ap"], result["precision"], result["miou"]) == (1, 1, 1)


def test_films_without_a_boundary_do_not_count_towards_ap():
    result = score([film_of([0, 0], [0.1, 0.2]), film_of([], []), film_of([1, 0], [0.4, 0.6])])
    assert [row["ap"] for row in result["films"]] == [None, None, 0.5]
    assert [row["miou"] for row in result["films"]][:2] == [1, 1]
    assert result["ap"] == 0.5
