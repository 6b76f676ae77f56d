"""The default model, its input, and what must hold of its results."""

import numpy as np
import pytest

from lgss_jax import InputError, synthetic_film
from lgss_jax.cut_evidence import CutEvidence
from lgss_jax.experiments.baselines.scorer import unit_vectors
from lgss_jax.scenes.similarity import content_modalities, describe_cuts
from lgss_jax.training.input import augmentation
from lgss_jax.training.leaks import fingerprints

FILM = synthetic_film(0, 60)
EVIDENCE = np.random.default_rng(0).random((60, len(CutEvidence._fields)), np.float32)
WITH_EVIDENCE = FILM.replace(features={**FILM.features, "cut": EVIDENCE})


def test_evidence_at_the_cuts_is_not_content():
    np.testing.assert_equal(describe_cuts(WITH_EVIDENCE).features, describe_cuts(FILM).features)
    np.testing.assert_equal(unit_vectors(WITH_EVIDENCE), unit_vectors(FILM))
    assert fingerprints(WITH_EVIDENCE) == fingerprints(FILM)
    for seed in range(10):
        thinned = augmentation.with_feature_dropout(np.random.default_rng(seed), WITH_EVIDENCE)
        np.testing.assert_equal(thinned.features["cut"], EVIDENCE)
    with pytest.raises(InputError, match="no features of its shots"):
        describe_cuts(WITH_EVIDENCE.with_modalities(["cut"]))
    assert content_modalities(FILM.replace(features={"cut": EVIDENCE[:, :5]}, present={})) == ["cut"]


def test_evidence_stays_with_its_cut_in_a_film_run_backwards():
    edit = augmentation.Edit(np.arange(60)[::-1], FILM.boundary[::-1])
    rows = augmentation.edited(WITH_EVIDENCE, edit).features["cut"]
    backwards, forwards = CutEvidence(*rows[:-1].T), CutEvidence(*EVIDENCE[:-1].T)
    np.testing.assert_equal(backwards.fade, forwards.fade[::-1])
    np.testing.assert_equal(backwards.silence_before, forwards.silence_after[::-1])
    assert not rows[-1].any()
