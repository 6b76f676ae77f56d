import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lgss_jax import synthetic_film
from lgss_jax.models import LGSS, AudioCNN, lstm
from lgss_jax.models.difference import channel_cosines
from lgss_jax.models.relation import _sum_by_masks, _sum_by_scatter, max_response
from lgss_jax.scenes.inference import local_log_odds, span_log_odds
from lgss_jax.training.step import initial_variables


def convolved(shots, weights):
    taps = weights.shape[1] - 1
    clips = [shots[tap : len(shots) - taps + 1 + tap, :, None] for tap in range(taps)]
    return sum(weights[:, tap, None] * clip for tap, clip in enumerate(clips)) + weights[:, -1:]


def plain_cosines(shots, weights):
    embedded, taps = convolved(shots, weights), weights.shape[1] - 1
    embedded = embedded / (embedded**2).sum(-1, keepdims=True) ** 0.5
    return (embedded[:-taps] * embedded[taps:]).sum(-1)


@pytest.mark.parametrize("taps", [1, 2, 3])
@pytest.mark.parametrize(
    ("fast", "plain"),
    [
        (max_response, lambda x, w: jnp.sort(convolved(x, w), axis=2)[:, :, -1]),
        (channel_cosines, plain_cosines),
    ],
)
def test_bnet_branches_match_their_definitions(taps, fast, plain):
    random = np.random.default_rng(taps)
    inputs = random.normal(size=(8, 2, 11)).astype("f"), random.normal(size=(12, taps + 1)).astype("f")

    def outputs(function):
        total = jax.grad(lambda *args: jnp.sin(function(*args)).sum(), argnums=(0, 1))
        return jax.jit(lambda *args: (function(*args), *total(*args)))(*inputs)

    for ours, expected in zip(outputs(fast), outputs(plain), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_difference_survives_cancellation_and_zeros():
    random = np.random.default_rng(0)
    shots = (50 + 10 * random.normal(size=(1, 1, 256)) + 0.05 * random.normal(size=(10, 1, 256))).astype("f")
    shots[6:] = 0
    weights = np.array([[1, -1, 0.01], [1, -0.999, 0], [1e-3, 1, 0], [0.5, 0.5, -50]], "f") + np.float32(
        [0, 0, 1e-3]
    )
    expected = plain_cosines(shots.astype(float), weights.astype(float))
    np.testing.assert_allclose(channel_cosines(shots, weights), expected, atol=1e-3)
    gradient = jax.grad(lambda w: channel_cosines(0 * shots, w).sum())(0 * weights)
    assert np.isfinite(gradient).all()


def test_missing_sound_stays_out_of_batch_norm():
    sound = np.random.default_rng(0).normal(size=(3, 257, 90)).astype("f")
    variables = jax.jit(lambda: AudioCNN().init(jax.random.key(0), sound, np.ones(3, bool), train=False))()
    embed = jax.jit(lambda v, x, mask: AudioCNN().apply(v, x, mask, train=True, mutable="batch_stats"))
    mask = np.array([True, True, False])
    (quiet, learned), (loud, _) = (
        embed(variables, sound * np.float32([1, 1, gain])[:, None, None], mask) for gain in (0, 99)
    )
    np.testing.assert_allclose(quiet, loud, atol=1e-5)
    assert not quiet[2].any() and quiet[0].any()
    np.testing.assert_equal(
        jax.device_get(embed(variables, sound, mask & False)[1])["batch_stats"],
        jax.device_get(variables["batch_stats"]),
    )

    first = variables["params"]["conv1"]
    maps = nn.Conv(64, (3, 3), (2, 1), "VALID").apply({"params": first}, sound[:2, ..., None])
    norm = nn.BatchNorm(False, momentum=0.9)
    expected = norm.apply(norm.init(jax.random.key(0), maps), maps, mutable="batch_stats")[1]["batch_stats"]
    for name in ("mean", "var"):
        np.testing.assert_allclose(learned["batch_stats"]["norm1"][name], expected[name], atol=1e-5)


@pytest.mark.parametrize(
    ("options", "any_length"),
    [
        ({"window": 4}, True),
        ({"window": 5, "context": 1}, True),
        ({"window": 5, "context": 1}, False),
        ({"window": 1, "use_bnet": False}, True),
        ({"use_lstm": False}, True),
    ],
)
def test_every_cut_is_the_mean_of_its_windows_and_lengths_share_a_compilation(options, any_length):
    module = LGSS(channels=4, lstm_units=4, head_units=4, **options)
    variables = jax.jit(lambda: initial_variables(module, (("cast", (3,)), ("x", (5,))), 0))()
    films = [synthetic_film(n, n, {"x": 5, "cast": 3}) for n in (1, 2, 5, 131, 1, 700, 132, 1)]
    before = span_log_odds.jitted()._cache_size()
    results = list(local_log_odds(module, variables, films, any_length))
    assert span_log_odds.jitted()._cache_size() == before + 1
    assert [(film, len(odds)) for film, odds in results] == [(film, len(film) - 1) for film in films]

    stride = max(module.window // 2, 1)
    starts = np.arange(-10 * stride, 700, stride)
    apply = jax.jit(module.apply)
    for film, odds in results[1:4] + results[5:6]:
        shots = (starts[:, None] + np.arange(1 - module.context, module.window + module.context)).clip(
            0, len(film) - 1
        )
        features = {name: rows[shots] for name, rows in film.features.items()}
        logits = np.asarray(apply(variables, features, {name: film.mask(name)[shots] for name in features}))
        cuts = starts[:, None] + np.arange(module.window)
        expected = [(logits[..., 1] - logits[..., 0])[cuts == cut].mean() for cut in range(len(odds))]
        np.testing.assert_allclose(odds, expected, atol=1e-5)


def test_both_ways_to_sum_the_relations_gradient_agree():
    random = np.random.default_rng(0)
    terms, winner = list(random.normal(size=(3, 4, 2, 50)).astype("f")), random.integers(96, size=(4, 2, 50))
    expected = np.stack([np.bincount(winner.ravel(), term.ravel(), 96) for term in terms], axis=1)
    for summed in (_sum_by_scatter, _sum_by_masks):
        np.testing.assert_allclose(jax.jit(summed, static_argnums=2)(terms, winner, 96), expected, atol=1e-5)


def test_lgss_takes_any_length():
    module = LGSS(window=4, channels=4, lstm_units=4, head_units=4)
    shots = np.random.default_rng(0).normal(size=(1, 12, 5)).astype("f")
    variables, apply = jax.jit(module.init)(jax.random.key(0), {"x": shots[:, :4]}), jax.jit(module.apply)
    assert apply(variables, {"x": shots[:, :5]}).shape == (1, 2, 2)
    # Nine cuts make windows from cuts 0, 2, 4 and 5.
    whole, third, last = (apply(variables, {"x": part})[0] for part in (shots, shots[:, 4:11], shots[:, 5:]))
    np.testing.assert_allclose(whole[-2:], [(third[-1] + last[-2]) / 2, last[-1]], atol=1e-6)
    with pytest.raises(ValueError, match="one cut needs 4 shots"):
        apply(variables, {"x": shots[:, :3]})


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
@pytest.mark.parametrize("window", [1, 3])
def test_the_unrolled_lstm_has_the_gradients_of_the_scanned_one(dtype, tolerance, window, monkeypatch):
    cuts = np.random.default_rng(0).normal(size=(2, 5, 4, 6)).astype(np.float32)
    variables = jax.jit(lstm.WindowedBiLSTM(8, window).init)(jax.random.key(0), cuts[0])

    def gradients(dtype):
        def loss(variables, cuts):
            return (lstm.WindowedBiLSTM(8, window, dtype).apply(variables, cuts) ** 2).sum()

        return jax.tree.leaves(jax.jit(jax.vmap(jax.grad(loss, (0, 1)), (None, 0)))(variables, cuts))

    scanned = gradients("float32")
    monkeypatch.setattr(lstm, "_FEWEST_UNITS_TO_UNROLL", 1)
    for ours, expected in zip(gradients(dtype), scanned, strict=True):
        np.testing.assert_allclose(ours, expected, atol=tolerance * np.abs(expected).max())
