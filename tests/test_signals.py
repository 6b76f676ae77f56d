import numpy as np
import pytest

from lgss_jax.shots import network
from lgss_jax.shots.signals import frame_signals, signal, signal_names

FRAMES, CUT = 100, 50


def signals_of(luma):
    """For grey miniatures with this luma."""
    packed = np.full((len(luma), 96, 64), 128, np.uint8)
    packed[:, :64] = luma
    return np.concatenate(list(frame_signals([packed])))


def texture(seed):
    return np.random.default_rng(seed).integers(40, 220, (16, 16)).repeat(4, axis=0).repeat(4, axis=1)


def test_the_names_are_distinct_and_the_shipped_weights_take_them_all():
    with np.load(network.WEIGHTS) as weights:
        assert len(set(signal_names())) == len(signal_names()) == len(weights["mean"])


@pytest.mark.parametrize(("lag", "first", "last"), [(1, 50, 50), (2, 49, 50), (3, 49, 51), (16, 42, 57)])
def test_a_distance_is_high_where_its_pair_straddles_the_cut(lag, first, last):
    old, new = texture(0), texture(1)
    signals = signals_of(np.repeat([old, new], [CUT, FRAMES - CUT], axis=0))
    expected = np.zeros(FRAMES)
    expected[first : last + 1] = np.mean(((old - new) / 219) ** 2)
    assert np.exp(signal(signals, f"luma/distance_{lag}")) == pytest.approx(expected, abs=1e-4)


def test_a_dissolve_runs_straight_and_its_contrast_sags():
    share = np.interp(np.arange(FRAMES), [CUT - 8, CUT + 8], [0, 1])[:, None, None]
    signals = signals_of(np.round((1 - share) * texture(0) + share * texture(1)))
    assert signal(signals, "shapes/straightness_8")[CUT] > 0.95
    # The even mix of two unrelated pictures has half their variance.
    assert signal(signals, "shapes/sag_8")[CUT] == pytest.approx(np.tanh(np.log(0.5)), abs=0.1)


def test_a_shift_explains_a_pan_and_not_a_dissolve():
    wide = np.hstack([texture(seed) for seed in range(3)])
    pan = signals_of(np.stack([wide[:, frame : frame + 64] for frame in range(FRAMES)]))[[CUT]]
    share = np.interp(np.arange(FRAMES), [CUT - 8, CUT + 8], [0, 1])[:, None, None]
    dissolve = signals_of(np.round((1 - share) * texture(0) + share * texture(1)))[[CUT]]
    for name in ("shift_12/distance", "motion_4/residual_share_of_one_shift"):
        assert signal(pan, name) < signal(dissolve, name) - 0.3
    assert signal(pan, "shift_12/length") == pytest.approx(np.sqrt(12 / 64), rel=0.2)
    assert signal(dissolve, "shift_12/length") < 0.2
