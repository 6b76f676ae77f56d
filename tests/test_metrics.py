import json

import numpy as np
import pytest
from conftest import lgss
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from lgss_jax import Film, InputError, score, synthetic_film
from lgss_jax.metrics import average_precision, best_threshold, mean_iou, recall_within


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


@pytest.mark.parametrize("kind", [list, np.int8, np.int64, np.float32])
def test_labels_of_any_type_and_unknown_ones(kind):
    def typed(*values):
        return list(values) if kind is list else np.array(values, kind)

    shots = [[0, 9], [10, 19], [20, 29], [30, 39]]
    assert mean_iou(shots, typed(1, 0, 0), typed(0, 0, 1)) == pytest.approx((1 / 3 + 1 / 2) / 2)
    assert mean_iou(shots, typed(1, -1, 0), typed(1, 1, 0)) == 1
    assert average_precision(typed(1, -1, 0, 1), [0.9, 0.8, 0.7, 0.6]) == pytest.approx((1 + 2 / 3) / 2)
    assert 0.2 <= best_threshold([(typed(0, 1, -1, -1, -1), [0.2, 0.4, 0.5, 0.5, 0.5])]) < 0.4
    assert recall_within([1.0, 50.0], typed(51, 20, 2), 3) == 1


@pytest.mark.parametrize(("labels", "scores"), [([0, 2], [0, 1]), ([0, 1], [0.5]), ([0, 1], [0, np.nan])])
def test_impossible_labels_and_scores_are_refused(labels, scores):
    with pytest.raises(InputError):
        average_precision(labels, scores)


def test_pooled_metrics_match_scikit_learn():
    random = np.random.default_rng(0)
    labels, scores, raw = (
        random.integers(-1, 2, (2, 50)),
        random.integers(9, size=(2, 50)) / 8,
        random.random((2, 50)),
    )
    films = [film_of(*row) for row in zip(labels, scores, strict=True)]
    known, result = labels >= 0, score(films, threshold=0.9)
    assert result["auc"] == pytest.approx(roc_auc_score(labels[known], scores[known]))
    assert result["pooled_f1"] == pytest.approx(f1_score(labels[known], scores[known] > 0.5))
    result = score(film.replace(uncalibrated=row) for film, row in zip(films, raw, strict=True))
    assert result["pooled_f1"] == pytest.approx(f1_score(labels[known], raw[known] > 0.5))


def test_each_annotator_and_their_mean():
    film = film_of([1, 0], [0.9, 0.1]).replace(annotators={"ann": [1, 0], "bo": [0, 1]})
    assert {name: row["ap"] for name, row in score([film])["annotators"].items()} == {
        "ann": 1,
        "bo": 0.5,
        "mean": 0.75,
    }
