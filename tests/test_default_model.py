"""The default model, its input, and what must hold of its results."""

import numpy as np
import pytest

import lgss_jax
from benchmarks import default_model as benchmark
from lgss_jax import InputError, SceneModel, segment, synthetic_film
from lgss_jax.cut_evidence import CutEvidence
from lgss_jax.experiments.baselines.scorer import unit_vectors
from lgss_jax.scenes.similarity import content_modalities, describe_cuts
from lgss_jax.training import fine_tuning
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


@pytest.fixture(scope="module")
def model():
    return SceneModel.load()


def test_a_feature_that_passes_for_evidence_is_refused_by_name(model):
    with pytest.raises(InputError, match=r"modality 'cut' .* rename it"):
        segment(FILM.replace(features={**FILM.features, "cut": EVIDENCE - 0.5}), model)


def test_scenes_from_wholly_masked_features_come_with_a_warning(model, caplog):
    segment(FILM, model)
    assert "guess" not in caplog.text
    segment(FILM.replace(present={name: np.zeros(60, bool) for name in FILM.features}), model)
    assert "little more than a guess" in caplog.text


def test_what_is_required_on_real_films(model, shared):
    figures = benchmark.requirements(model, benchmark.design_films(shared / "data"))
    figures |= benchmark.accuracy(model, benchmark.load(shared / "data", "bbc", "ovsd"))
    least = {
        "AP": 0.5,
        "F1": 0.49,
        "mIoU": 0.6,
        "scores / boundaries": 0.8,
        "A clear signal as place: AP": 0.98,
        "A clear signal as place: F1": 0.95,
        "A clear third modality: change in AP": 0.4,
        "Noise as a third modality: change in AP": -0.01,
        "One scene of 8 or more shots stays whole": 0.6,
        "Two scenes are split within one shot": 0.6,
    }
    assert {key: figures[key] for key in least if figures[key] < least[key]} == {}
    assert figures["scores / boundaries"] <= 1.25


def test_modalities_count_by_what_they_hold_and_not_by_name(model):
    clear = benchmark.with_modality(FILM.without_features(), "speech", is_clear=True)
    noise = {
        f"place{n}": np.random.default_rng(n).normal(size=(60, width)) for n, width in enumerate((8, 2048))
    }
    drowned = clear.replace(features={**clear.features, **noise})
    renamed = drowned.replace(features=dict(zip("zyx", drowned.features.values(), strict=True)))
    # Films with different numbers of modalities go through one call.
    first, second, third = benchmark.predictions(model, [drowned, clear, renamed])
    assert (first.scores > 0.5).tolist() == second.prediction.tolist() == FILM.boundary.tolist()
    np.testing.assert_allclose(first.scores, third.scores, atol=1e-4)


@pytest.mark.parametrize("scale", [1e-25, 1e-8, 1e25])
def test_the_scale_of_a_feature_does_not_matter(model, scale):
    scaled = FILM.replace(features={name: np.float32(scale) * rows for name, rows in FILM.features.items()})
    np.testing.assert_allclose(
        segment(scaled, model).film.scores, segment(FILM, model).film.scores, atol=1e-3
    )


def test_shots_that_are_all_alike_or_all_missing_give_finite_scores(model):
    alike = FILM.part(0, 19).without_features().replace(features={"place": np.ones((20, 100))})
    assert len(segment(alike, model).spans) == 1
    missing = alike.replace(present={"place": np.zeros(20, bool)})
    assert np.isfinite(segment(missing, model).film.scores).all()


def look_alike_film(**columns):
    """Ninety shots of one location, with these columns of evidence."""
    random = np.random.default_rng(0)
    zeros = CutEvidence(*np.zeros((len(CutEvidence._fields), 90)))
    evidence = zeros._replace(has_picture=np.ones(90), picture_change=random.uniform(0.3, 0.7, 90), **columns)
    place = 1 + random.normal(size=(4, 64))[random.integers(4, size=90)] + 0.5 * random.normal(size=(90, 64))
    return synthetic_film(0, 90).without_features().replace(features={"place": place, "cut": evidence.rows()})


@pytest.mark.parametrize("mark", ["fade", "sound"])
def test_a_fade_or_a_break_in_the_sound_is_enough(model, mark):
    is_marked = np.isin(np.arange(90), [19, 44, 69])
    usual = np.random.default_rng(1).lognormal(0, 0.4, 90)
    marks = {
        "fade": {"fade": is_marked, "black_seconds": 0.3 * is_marked},
        "sound": {"has_sound": np.ones(90), "sound_change": np.where(is_marked, 9, usual)},
    }
    assert segment(look_alike_film(**marks[mark]), model).film.prediction[is_marked[:-1]].all()
    assert not segment(look_alike_film(), model).film.prediction[is_marked[:-1]].any()


def test_a_line_across_a_cut_speaks_against_a_boundary(model):
    spans = np.random.default_rng(2).random(90) < 0.4
    silence = np.where(spans, 0, 2.0)
    film = look_alike_film(
        has_subtitles=np.ones(90), line_spans=spans, silence_before=silence, silence_after=silence
    )
    change = model.draft(film).log_odds - model.draft(look_alike_film()).log_odds
    assert change[spans[:-1]].mean() < change[~spans[:-1]].mean() - 0.3


def test_a_config_for_the_earlier_network_fine_tunes_the_default_one():
    config = lgss_jax.load_config("default", {"init": "default", "grouping.length_penalty": 0.01})
    matched = fine_tuning.matched_to(fine_tuning.load_source("default"), config)
    assert matched.model.to_dict() == lgss_jax.load_config("finetune").model.to_dict()
    assert (matched.optimizer.class_weights, matched.grouping.length_penalty) == ((1, 1), 0.01)
