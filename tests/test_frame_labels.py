"""From the network's labels to transitions, and from its steps to frames."""

import numpy as np
import pytest

from lgss_jax.scenes.corrections import Corrections
from lgss_jax.shot_training.examples import labelled_transitions
from lgss_jax.shot_training.takes import corrected
from lgss_jax.shots.frame_labels import CUT, LABELS, NONE, candidates, with_whole_fades
from lgss_jax.shots.miniatures import Chunk
from lgss_jax.shots.pace import Pace
from lgss_jax.shots.transitions import Transition


def read(*stretches):
    """The transitions in runs of frames, each given as its label and its length."""
    labels = np.concatenate([np.full(frames, LABELS.index(label)) for label, frames in stretches])
    return [found[:3] for found in with_whole_fades(labelled_transitions(labels), len(labels))]


PLAIN, DISSOLVE = ("none", 100), [("early dissolve", 5), ("late dissolve", 5)]


def test_transitions_need_no_plain_frame_between_them():
    found = read(PLAIN, *DISSOLVE, *DISSOLVE, ("cut", 1), ("none", 1), ("cut", 1), PLAIN)
    assert found == [("dissolve", 100, 109), ("dissolve", 110, 119), ("cut", 120, 120), ("cut", 122, 122)]


@pytest.mark.parametrize(
    ("leaving", "pause", "expected"),
    [
        ("fade out", 0, [("fade", 100, 110)]),
        ("fade out", 49, [("fade", 100, 159)]),
        ("fade out", 50, [("fade", 100, 100), ("fade", 151, 160)]),
        ("cut", 3, [("fade", 100, 113)]),
        ("cut", 20, [("cut", 100, 100), ("fade", 121, 130)]),
    ],
)
def test_a_long_blank_is_a_shot_and_a_short_one_a_pause(leaving, pause, expected):
    assert read(PLAIN, (leaving, 1), ("none", pause), ("fade in", 10), PLAIN) == expected


def test_a_fade_out_that_is_found_in_two_pieces_is_one():
    parts = [
        Transition("fade out", 100, 110),
        Transition("fade out", 111, 115),
        Transition("fade in", 120, 130),
    ]
    assert with_whole_fades(parts, 300) == [Transition("fade", 100, 130)]


def test_doubt_about_a_cuts_frame_is_no_doubt_about_the_cut():
    probabilities = np.zeros((9, len(LABELS)))
    probabilities[[2, 3, 6, 7], CUT] = 0.4, 0.45, 0.6, 0.3
    probabilities[:, NONE] = 1 - probabilities[:, CUT]
    found = candidates(probabilities)
    assert [one.first_frame for one in found] == [3, 6]
    assert [one.share for one in found] == pytest.approx([0.85, 0.9])


@pytest.mark.parametrize(
    ("fps", "steps"), [(0.2, 6000), (1, 480), (12, 240), (24, 120), (30, 120), (60, 60), (120, 24)]
)
def test_a_cut_keeps_its_frame_at_any_rate(fps, steps):
    packed = np.repeat(np.array([30, 200], np.uint8), [61, 59])[:, None, None] * np.ones((96, 64), np.uint8)
    pace = Pace()
    chunks = (Chunk(part, np.full(len(part), 1 / fps)) for part in np.split(packed, [7, 61]))
    shown = np.concatenate(list(pace.steps(chunks)))[:, 0, 0]
    assert len(shown) == steps
    step = int(shown.argmax())
    assert pace.in_frames([Transition("cut", step, step)]) == [Transition("cut", 61, 61)]


def test_a_labelled_dissolve_stays_one_cut_when_its_middle_moves():
    shots, found = (
        np.array([[0, 49], [50, 89], [90, 99]]),
        [Transition("dissolve", 30, 69), Transition("cut", 90, 90)],
    )
    mended = Corrections(labelled=frozenset({41, 80})).mend(shots, transitions=found)
    assert mended[:, 0].tolist() == [0, 41, 80, 90]


def test_no_take_holds_an_unlisted_transition():
    shots = corrected(np.array([[554, 1145], [4673, 4726]]), "ovsd_01")
    assert sorted(shots.tolist()) == [[554, 739], [821, 1145], [4673, 4697], [4698, 4726]]
