"""Boundaries that only the sound or a fade marks, in programmes spliced from generated footage."""

import numpy as np
import pytest

from benchmarks.programmes import labelled
from benchmarks.splicing import source_scenes, write_programme
from lgss_jax import SceneModel
from lgss_jax.cut_evidence import CutEvidence


@pytest.fixture(scope="module")
def programme(movie, tmp_path_factory):
    path = tmp_path_factory.mktemp("programme") / "programme.mp4"
    marks = write_programme(path, source_scenes(*movie), seed=0, size=(128, 72))
    return labelled(path, list(marks), ["colour", "cut"]), marks


def test_the_evidence_singles_out_the_marked_cuts(programme):
    film, marks = programme
    evidence, boundaries = CutEvidence(*film.features["cut"][:-1].T), np.flatnonzero(film.boundary)
    assert film.shots[1:, 0][boundaries] == pytest.approx(list(marks), abs=3)
    kinds = np.array(list(marks.values()))
    by_fade, by_sound = boundaries[kinds == "fade"], boundaries[kinds == "sound"]
    assert len(by_fade) and np.flatnonzero(evidence.black_seconds).tolist() == by_fade.tolist()
    assert (
        len(by_sound)
        and evidence.sound_change[by_sound].min() > np.delete(evidence.sound_change, by_sound).max()
    )


def test_the_default_model_ranks_the_marked_cuts_higher_with_the_evidence(programme):
    film, marks = programme
    marked = np.flatnonzero(film.boundary)[np.array(list(marks.values())) != "picture"]
    results = SceneModel.load().predict([film, film.with_modalities(["colour"])])
    told, untold = (result.final.scores[marked] for result in results)
    assert (told > untold).all() and told.mean() > untold.mean() + 0.2
