"""MASRC against a brute-force NumPy version, the released model's outputs, and a planted signal."""

import functools

import jax
import numpy as np
import pytest
from flax import traverse_util
from sklearn.metrics import roc_auc_score

import lgss_jax
from lgss_jax.errors import InputError
from lgss_jax.models.masrc import MASRC
from lgss_jax.models.masrc_graphs import clip_cosines, entity_graph, place_graph
from lgss_jax.models.masrc_layers import ByteDropout
from lgss_jax.models.masrc_maps import input_maps
from lgss_jax.scenes.networks import build_module

SIDE, SIZE = 7, 14
TINY = MASRC(width=20, position_width=8, channels=4, head_units=8)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-30)


def relu(values):
    return np.maximum(values, 0)


def plain_graphs(clip, seen, is_place):
    """Both blocks' graphs, one edge at a time. `max` and `sorted` give ties to the earlier shot."""
    cosines = unit(clip) @ unit(clip).T
    cosines = (cosines + cosines.T) / 2
    np.fill_diagonal(cosines, 1)

    def centre(shots):
        known = [shot for shot in shots if seen[shot]]
        return max(known, key=lambda shot: cosines[shot, known].sum(), default=shots[0])

    if is_place:
        left, right = centre(range(SIDE)), centre(range(SIDE, SIZE))
        fits = {
            b: sum([*cosines[left, left + 1 : b + 1], *cosines[right, b + 1 : right]])
            for b in range(left + 1, right)
        }
        split = max(fits, key=fits.get, default=left)
        edges = [(centre(part), shot) for part in (range(split), range(split, SIZE)) for shot in part]
    else:
        likeness = cosines - np.eye(SIZE)
        ranked = [sorted(np.flatnonzero(seen), key=lambda j: -likeness[i, j]) for i in range(SIZE)]
        edges = [(i, j) for i in range(SIZE) for j in ranked[i][:4]]
    graph = np.eye(SIZE, dtype=bool)
    for i, j in edges:
        graph[i, j] |= seen[i] and seen[j]
    return graph, graph.T if is_place else graph


def dense(layer, inputs):
    return inputs @ layer["kernel"] + layer.get("bias", 0)


def layer_norm(layer, rows):
    centred = rows - rows.mean(axis=-1, keepdims=True)
    return centred / np.sqrt(rows.var(axis=-1, keepdims=True) + 1e-6) * layer["scale"] + layer["bias"]


def plain_block(project, block, shots, graph):
    hidden = relu(layer_norm(block["input_norm"], dense(project, shots)))
    pairs = relu(dense(block["query"], hidden)[:, None] + dense(block["key"], hidden))
    weights = np.exp(dense(block["score"], pairs)[..., 0]) * graph
    message = weights @ hidden / weights.sum(axis=1, keepdims=True)
    return shots + dense(block["output"], relu(layer_norm(block["message_norm"], message)))


def plain_convolution(layer, picture):
    padded = np.pad(picture, ((1, 1), (1, 1), (0, 0)), mode="edge")
    side = range(len(picture))
    return relu(np.array([[dense(layer, padded[i : i + 3, j : j + 3].ravel()) for j in side] for i in side]))


def plain_logit(params, clips, seen):
    """One cut's log-odds from its 14 shots, with no work shared or left out."""
    half = len(params["positions"]["kernel"]) // 2
    angles = np.arange(SIZE)[:, None] / 10_000 ** (np.arange(half) / half)
    positions = dense(params["positions"], np.dstack([np.sin(angles), np.cos(angles)]).reshape(SIZE, -1))
    total, count = np.zeros((2, SIDE, SIDE))
    for name, clip in clips.items():
        own, clip = params[f"relate_{name}"], clip * seen[name][:, None]
        shots = np.hstack([dense(own["embed2"], relu(dense(own["embed1"], clip))), positions])
        for number, graph in enumerate(plain_graphs(clip, seen[name], name == "place"), start=1):
            shots = plain_block(own[f"project{number}"], own[f"block{number}"], shots, graph)
        known = np.outer(seen[name][:SIDE], seen[name][SIDE:])
        total += known * (unit(shots[:SIDE]) @ unit(shots[SIDE:]).T)
        count += known
    detector, picture = params["detector"], (total / count.clip(1))[..., None]
    picture = plain_convolution(detector["conv2"], plain_convolution(detector["conv1"], picture))
    picture = np.max([picture[i:6:2, j:6:2] for i, j in np.ndindex(2, 2)], axis=0)
    picture = plain_convolution(detector["conv4"], plain_convolution(detector["conv3"], picture))
    rows = dense(detector["merge"], picture)[..., 0].clip(-1, 1).mean(axis=1)
    return dense(detector["logit"], relu(dense(detector["hidden"], rows)))[0]


def random_params(module, features, present, random):
    shapes = jax.eval_shape(module.init, jax.random.key(0), features, present)["params"]
    return jax.tree.map(lambda leaf: random.normal(0.01, 0.3, leaf.shape), shapes)


@pytest.mark.parametrize("names", [("colour",), ("cast", "entity", "place")])
def test_logits_match_brute_force_with_missing_shots(names):
    random = np.random.default_rng(0)
    features = {name: random.normal(0.5, 1, (2, 24, 6 + n)) for n, name in enumerate(names)}
    present = {name: np.ones((2, 24), bool) for name in names}
    present[names[0]][1] = random.random(24) > 0.4
    params = random_params(TINY, features, present, random)
    spoilt = {name: np.where(present[name][..., None], features[name], np.nan) for name in names}

    logits = np.asarray(jax.jit(TINY.apply)({"params": params}, spoilt, present))

    def clip(arrays, row, cut):
        return {name: array[row, cut : cut + SIZE] for name, array in arrays.items()}

    expected = [plain_logit(params, clip(features, *at), clip(present, *at)) for at in np.ndindex(2, 11)]
    assert np.std(expected) > 0.005  # Or any graph would pass.
    np.testing.assert_allclose((logits[..., 1] - logits[..., 0]).ravel(), expected, atol=2e-5)


@jax.jit
def graphs_of(shots, seen):
    """The entity graph and the first place graph of every clip."""
    cosines = clip_cosines(shots, SIZE)
    entity = jax.vmap(functools.partial(entity_graph, neighbours=4))(cosines, seen)
    return entity, jax.vmap(place_graph)(cosines, seen)


@pytest.mark.parametrize("mean", [0.0, 1.0])
def test_graphs_match_brute_force(mean):
    shots = np.random.default_rng(1).normal(mean, 1, (150, 5))
    seen = np.ones((len(shots) - SIZE + 1, SIZE), bool)
    for is_place, graphs in enumerate(graphs_of(shots, seen)):
        expected = [plain_graphs(shots[n : n + SIZE], seen[n], is_place)[0] for n in range(len(seen))]
        np.testing.assert_array_equal(graphs, expected)


@pytest.mark.parametrize("known", [[], [9], [0, 1, 2], [2, 3, 5, 8, 12, 13]])
def test_no_edge_reaches_a_missing_shot(known):
    seen = np.isin(np.arange(SIZE), known)
    shots = np.random.default_rng(2).random((SIZE, 5)) * seen[:, None]
    for [graph] in graphs_of(shots, seen[None]):
        edges = np.asarray(graph) ^ np.eye(SIZE, dtype=bool)
        assert not edges[~seen].any() and not edges[:, ~seen].any() and not edges.diagonal().any()
        assert edges.any() == (len(known) > 1)


def test_input_maps_are_cosines_of_centred_and_summed_shots():
    seen = np.arange(SIZE) % 5 > 0
    shots = unit(np.random.default_rng(3).random((SIZE, 6))) * seen[:, None]
    first, second = plain_graphs(shots, seen, is_place=True)
    centred = shots - shots[seen].mean(axis=0)
    versions = (shots, centred, second @ (first @ centred))
    expected = np.dstack([*(unit(rows) @ unit(rows).T for rows in versions), (1.0 * first + first.T) / 2])
    maps = np.asarray(jax.jit(input_maps)(shots @ shots.T, (first, second), seen))
    np.testing.assert_allclose(maps[seen][:, seen], expected[seen][:, seen], atol=1e-4)


def test_dropout_drops_its_share_independently_and_keeps_the_mean():
    apply = functools.partial(ByteDropout(0.2).apply, {}, np.ones((20_000, 7)))
    values = np.asarray(apply(True, rngs={"dropout": jax.random.key(0)}))
    np.testing.assert_allclose((values == 0).mean(axis=0), 0.2, atol=0.015)
    np.testing.assert_allclose(values.mean(), 1, atol=0.01)
    np.testing.assert_allclose(np.corrcoef(values.T), np.eye(7), atol=0.04)
    assert (apply(False) == 1).all()


def released_params(golden):
    """The released checkpoint's weights under this module's names."""
    layers = {"positions": "apos.w", "detector/merge": "detector.vconv.fconv"}
    layers |= {"detector/hidden": "detector.cls.linear_1", "detector/logit": "detector.cls.linear_2"}
    for number, name in enumerate(("1_1", "1_2", "2_1", "2_2"), start=1):
        layers[f"detector/conv{number}"] = f"detector.vconv.conv{name}"
    in_block = {"input_norm": "norm1.normalizer", "message_norm": "norm2.normalizer", "output": "lin2"}
    in_block |= {"query": "gconv.proj_2", "key": "gconv.proj_1", "score": "gconv.proj_att"}
    for modality, embedding, network in (("entity", "ftx_emb", "foreNet"), ("place", "btx_emb", "backNet")):
        for n in (1, 2):
            layers[f"relate_{modality}/embed{n}"] = f"{embedding}.linear_{n}"
            layers[f"relate_{modality}/project{n}"] = f"{network}.gcn{n}.lin1"
            for ours, theirs in in_block.items():
                layers[f"relate_{modality}/block{n}/{ours}"] = f"{network}.gcn{n}.{theirs}"
    params = {}
    for ours, theirs in layers.items():
        weight = golden[f"state/{theirs}.weight"].astype(np.float32)
        if weight.ndim == 1:
            params[f"{ours}/scale"] = weight
        else:
            params[f"{ours}/kernel"] = np.moveaxis(weight, (0, 1), (-1, -2)).reshape(-1, len(weight))
        if f"state/{theirs}.bias" in golden:
            params[f"{ours}/bias"] = golden[f"state/{theirs}.bias"].astype(np.float32)
    return traverse_util.unflatten_dict(params, sep="/")


def test_matches_the_released_model(shared):
    golden = dict(np.load(shared / "golden" / "masrc.npz"))
    features = {name: golden[f"input/{name}"][None] for name in ("entity", "place")}
    present = {name: np.ones((1, 30), bool) for name in features}
    params, seen = released_params(golden), np.ones((17, SIZE), bool)
    apply = jax.jit(functools.partial(MASRC(width=272).apply, capture_intermediates=True))
    logits, state = apply({"params": params}, features, present)
    steps, close = state["intermediates"], functools.partial(np.testing.assert_allclose, rtol=0, atol=1e-4)

    entity, place = graphs_of(features["entity"][0], seen)[0], graphs_of(features["place"][0], seen)[1]
    np.testing.assert_array_equal(np.stack([entity, place, place.mT], axis=1), golden["graphs"])
    for name in features:
        close(steps[f"relate_{name}"]["__call__"][0][0], golden[f"context/{name}"])
    close(steps["detector"]["map"][0][0], golden["map"])
    close(logits[0, :, 1] - logits[0, :, 0], golden["logits"])
    # The brute-force version stands in for this file in the other tests, so it must match too.
    first_clip = {name: rows[0, :SIZE] for name, rows in features.items()}
    close(plain_logit(params, first_clip, dict.fromkeys(features, seen[0])), golden["logits"][0])


def test_the_benchmarks_pytorch_version_is_the_released_model(shared):
    torch = pytest.importorskip("torch")
    from benchmarks.torch_masrc import TorchMASRC

    golden = dict(np.load(shared / "golden" / "masrc.npz"))
    in_block = ("lin1", "norm1", "gconv.proj_2", "gconv.proj_1", "gconv.proj_att", "norm2", "lin2")
    layers = ["apos"]
    for embedding, network in (("ftx_emb", "foreNet"), ("btx_emb", "backNet")):
        layers += [embedding, *(f"{network}.gcn{n}.{name}" for n in (1, 2) for name in in_block)]
    names = [name for layer in [*layers, "detector"] for name in golden if name.startswith(f"state/{layer}")]
    model = TorchMASRC(features=24, width=272).eval()
    model.load_state_dict(
        dict(zip(model.state_dict(), (torch.tensor(golden[n]) for n in names), strict=True))
    )
    clips = [torch.tensor(golden[f"input/{name}"]).unfold(0, SIZE, 1).mT for name in ("entity", "place")]
    np.testing.assert_allclose(model(*clips).detach(), golden["logits"], rtol=0, atol=1e-4)


def test_the_released_config_builds_the_default_module():
    config = lgss_jax.load_config("masrc")
    assert build_module(config.model.to_dict()) == MASRC()
    assert config.batch_size * config.model.window == 512


@pytest.mark.parametrize(
    ("field", "value"), [("context", 1), ("position_width", 1024), ("neighbours", 14), ("dropout", 1.0)]
)
def test_sizes_that_cannot_work_are_refused(field, value):
    with pytest.raises(InputError, match=f"model.{field} is {value}"):
        MASRC(**{field: value})


def test_a_misspelt_place_modality_is_refused():
    features, present = {"colour": np.ones((1, SIZE, 3))}, {"colour": np.ones((1, SIZE), bool)}
    with pytest.raises(InputError, match=r"'color'.*\['colour'\]"):
        MASRC(place_modalities=("color",)).init(jax.random.key(0), features, present)


@pytest.mark.parametrize("seed", range(3))
def test_the_small_recipe_learns_a_planted_signal_from_three_films(tmp_path, seed):
    widths = {"place": 64, "cast": 32}
    films = [lgss_jax.synthetic_film(10 * seed + number, 400, widths) for number in range(5)]
    for split, film in zip(("train", "train", "train", "val"), films, strict=False):
        film.save(tmp_path / "films" / split / f"{film.name}.npz")
    settings = {"data.path": tmp_path / "films", "seed": seed, "grouping.enabled": False}
    lgss_jax.train(lgss_jax.load_config("masrc_small", settings), tmp_path / "run")

    [result] = lgss_jax.SceneModel.load(tmp_path / "run").predict(films[-1:])
    assert roc_auc_score(films[-1].boundary, result.local.scores) > 0.9
