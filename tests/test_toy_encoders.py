"""Every modality that has weights, and the handling of checkpoints, on toy ones."""

import json
import shutil
from pathlib import Path

import huggingface_hub
import jax
import ml_dtypes
import numpy as np
import pytest
import tokenizers
from huggingface_hub import constants, errors
from PIL import Image
from safetensors.numpy import load_file, save_file
from toy_checkpoints import TOY_PHRASE, WIDTH, write_toy_checkpoints, write_toy_transcriber

import lgss_jax
from lgss_jax import InputError
from lgss_jax.data.schema import Schema
from lgss_jax.features import audio
from lgss_jax.features.encoders import batching
from lgss_jax.features.encoders.attention import Attention
from lgss_jax.features.encoders.layers import Linear
from lgss_jax.features.encoders.pixels import whole_frame
from lgss_jax.features.identity import same_encoder
from lgss_jax.features.modalities import open_modalities
from lgss_jax.features.weights import Weights, network
from lgss_jax.support.vectors import unit_length

# The first numbers of what release 0.1 made of the toy checkpoints and the pictures below.
RELEASED = {
    "place": [-0.2484, -0.4792, 0.5144, -0.2328, -0.963],
    "search": [0.8973, 0.1569, 0.6286, 0.7511, -0.4415],
    "text": [0.5444, 1.3261, -0.2019, -1.1797, 0.8327],
    "action": [0.8298, -1.0018, -1.5524, -2.5367, -2.8155],
}


@pytest.fixture(scope="module")
def pictures():
    coarse = np.random.default_rng(0).integers(256, size=(5, 9, 16, 3), dtype=np.uint8)
    return [Image.fromarray(pixels).resize((320, 180)) for pixels in coarse]


def describe(name, weights, pictures, made_by=None):
    [modality] = open_modalities([name], weights, made_by and {name: made_by})
    return np.array(modality.describe([[picture] * modality.frames for picture in pictures]))


def encoder_of(folder):
    return open_modalities(["place"], {"place": folder})[0].encoder


def released_form(encoder):
    return encoder.split()[0]


@pytest.mark.parametrize("name", ["place", "entity", "cast", "action"])
def test_a_row_depends_on_its_shot_alone(toy_weights, pictures, name):
    rows = describe(name, toy_weights, pictures)
    assert rows.shape == (len(pictures), WIDTH) and rows.dtype == np.float32
    assert len(np.unique(rows.round(3), axis=0)) == len(pictures)
    np.testing.assert_allclose(describe(name, toy_weights, pictures[::-1])[::-1], rows, atol=0.02)


def test_float32_gives_the_released_features(toy_weights, pictures, monkeypatch):
    monkeypatch.setenv("LGSS_ENCODER_PRECISION", "float32")
    monkeypatch.setenv("LGSS_ENCODER_INPUT", "0.1")
    weights = Weights(toy_weights)
    found = {
        "place": network(weights.open("place", "dinov2")).embed(pictures[:1]),
        "search": network(weights.open("search", "siglip")).embed(pictures[:1]),
        "text": network(weights.open("search", "siglip")).embed_text(["Hello!"]),
        "action": network(weights.open("action", "xclip")).embed([pictures[:2]]),
    }
    for name, expected in RELEASED.items():
        np.testing.assert_allclose(found[name][0, : len(expected)], expected, atol=1e-3, err_msg=name)


def test_a_stored_model_gets_the_released_input_and_says_how_to_extract_it(toy_weights, pictures, movie):
    stored = released_form(encoder_of(toy_weights["place"])).replace("/2", "/1")
    np.testing.assert_allclose(
        describe("place", toy_weights, pictures, stored)[0, :5], RELEASED["place"], atol=1e-3
    )
    assert open_modalities(["place"], toy_weights, {"place": stored})[0].frames_for(60.0) == 1
    film = lgss_jax.extract(movie[0], ["place"], weights=toy_weights, end=2)
    with pytest.raises(InputError, match=r"extract it again with LGSS_ENCODER_INPUT=0\.1"):
        Schema({"place": (WIDTH,)}, {"place": stored}).conform(film, "the model")


def test_place_sees_the_edges_of_a_frame_of_any_shape_but_a_resnet_does_not(toy_weights, pictures):
    marked = pictures[0].copy()
    marked.paste("white", (0, 0, 40, 180))
    mixed = [pictures[0], marked, pictures[0].rotate(90, expand=True), pictures[1]]
    place, entity = (describe(name, toy_weights, mixed) for name in ("place", "entity"))
    assert np.abs(place[0] - place[1]).max() > 0.05 and np.abs(entity[0] - entity[1]).max() < 1e-5
    np.testing.assert_allclose(place[2], describe("place", toy_weights, mixed[2:3])[0], atol=0.02)


@pytest.mark.parametrize(
    ("size", "grid"),
    [((640, 360), (8, 15)), ((640, 480), (10, 12)), ((360, 640), (15, 8)), ((900, 300), (6, 20))],
)
def test_the_grid_follows_the_frame(size, grid):
    assert whole_frame(Image.new("RGB", size), 120, 14).shape == (14 * grid[0], 14 * grid[1], 3)


def test_a_long_shot_is_the_mean_of_the_middles_of_its_thirds(toy_weights, movie):
    def place(*shots):
        return lgss_jax.extract(movie[0], ["place"], shots=np.array(shots), weights=toy_weights).features[
            "place"
        ]

    short, long = place([0, 200], [300, 600])  # At 24 frames a second.
    stills = place(*([frame, frame] for frame in (100, 350, 450, 550)))
    np.testing.assert_allclose([short, long], [stills[0], stills[1:].mean(axis=0)], atol=0.02)


@pytest.mark.parametrize("tokens", [5, 257])
def test_attention_against_jax(tokens):
    x = np.random.default_rng(0).normal(size=(2, tokens, 8)).astype(np.float32)
    same = Linear(np.eye(8, dtype=np.float32))
    attention, visible = Attention(same, same, same, same, heads=2), np.arange(tokens) % 3 > 0
    heads = x.reshape(2, tokens, 2, 4)
    expected = jax.jit(jax.nn.dot_product_attention)(heads, heads, heads, mask=visible[None])
    found = jax.jit(lambda x: attention(x, attention.memory(x), visible))(x)
    np.testing.assert_allclose(found, expected.reshape(x.shape), atol=1e-4)


def test_cast_is_the_embedding_of_the_person_and_shares_the_network_of_place(toy_weights, pictures):
    weights = Weights(toy_weights)
    embedder = network(weights.open("place", "dinov2", "siglip"))
    assert embedder is network(weights.open("cast", "dinov2"))
    person = pictures[0].crop((120, 45, 200, 135)).resize((224, 224), Image.Resampling.BICUBIC)
    expected = embedder.embed_pixels([np.asarray(person)])
    np.testing.assert_allclose(describe("cast", toy_weights, pictures[:1]), expected, atol=1e-5)


def test_a_person_of_a_few_pixels_is_nobody(toy_weights, pictures):
    [cast] = open_modalities(["cast"], toy_weights)
    speck = pictures[0].resize((12, 12))
    assert [row is None for row in cast.describe([[speck], [pictures[0]], [speck]])] == [True, False, True]
    assert cast.describe([[speck]]) == [None]


def test_action_sees_the_order_of_frames(toy_weights, pictures):
    [action] = open_modalities(["action"], toy_weights)
    forwards, backwards = action.describe([pictures[:2], pictures[1::-1]])
    assert np.abs(forwards - backwards).max() > 1e-3


@pytest.mark.parametrize("english_only", [False, True])
def test_transcription(tmp_path, english_only):
    folder = write_toy_transcriber(tmp_path / "whisper", english_only)
    whisper = network(Weights({"transcriber": folder}).open("transcriber", "whisper"))
    sound = np.random.default_rng(0).normal(0, 0.1, 3 * audio.RATE).astype(np.float32)
    assert whisper.transcribe(sound) == [(0.0, 2.0, TOY_PHRASE)]
    assert whisper.transcribe(sound[: audio.RATE]) == [(0.0, 1.0, TOY_PHRASE)]


def edited(folder, copy, **config):
    shutil.copytree(folder, copy)
    old = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(old | config))
    return copy


def test_siglip_of_a_size_that_is_no_multiple_of_its_patch(toy_weights, pictures, tmp_path):
    vision = {"num_attention_heads": 2, "image_size": 230}
    odd = edited(toy_weights["search"], tmp_path / "odd", vision_config=vision)
    cropped = [picture.resize((230, 230)).crop((0, 0, 224, 224)) for picture in pictures]
    expected = describe("place", {"place": toy_weights["search"]}, cropped)
    np.testing.assert_allclose(describe("place", {"place": odd}, pictures), expected, atol=0.02)


def test_siglip2_closes_a_sentence_with_its_end_token_and_keeps_its_released_input(toy_weights, tmp_path):
    text = {"num_attention_heads": 2, "vocab_size": 256_000}
    folder = edited(toy_weights["search"], tmp_path / "siglip2", text_config=text)
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({"<pad>": 0, "<eos>": 1, "a": 2, "!": 3}))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    checkpoint = Weights({"search": folder}).open("search", "siglip")
    assert network(checkpoint).tokens("A a!").tolist() == [2, 2, 3, 1, 0, 0, 0, 0]
    assert network(checkpoint).tokens("a " * 20).tolist() == [2] * 7 + [1]
    released = released_form(checkpoint.identity).replace("/2", "/1")
    assert not same_encoder(released, checkpoint.identity)
    assert same_encoder(
        released, Weights({"search": folder}).open("search", "siglip", made_by=released).identity
    )


def test_sharded_weights_give_the_same_features(toy_weights, pictures, tmp_path):
    folder = edited(toy_weights["place"], tmp_path / "sharded")
    tensors = load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"has no model\.safetensors, whole or in shards"):
        encoder_of(folder)
    shard_of = {name: f"part-{number % 2}.safetensors" for number, name in enumerate(tensors)}
    for shard in set(shard_of.values()):
        save_file({name: tensors[name] for name in tensors if shard_of[name] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shard_of}))
    np.testing.assert_equal(
        describe("place", {"place": folder}, pictures), describe("place", toy_weights, pictures)
    )


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_weights_of_half_precision(toy_weights, pictures, tmp_path, dtype):
    file = edited(toy_weights["place"], tmp_path / "half") / "model.safetensors"
    save_file({name: tensor.astype(dtype) for name, tensor in load_file(file).items()}, file)
    half, full = (describe("place", weights, pictures) for weights in ({"place": file.parent}, toy_weights))
    assert np.vecdot(unit_length(half), unit_length(full)).min() > 0.999


def test_any_changed_weight_or_setting_is_another_encoder(toy_weights, tmp_path):
    file = edited(toy_weights["place"], tmp_path / "changed", transformers_version="9") / "model.safetensors"
    tensors = load_file(file) | {"unused": np.zeros(1_000_000, np.float32)}
    save_file(tensors, file)
    before = encoder_of(file.parent)
    tensors["unused"][-1] = 1  # Between the samples that release 0.1 hashed.
    save_file(tensors, file)
    after = encoder_of(file.parent)
    assert released_form(before) == released_form(after) and not same_encoder(before, after)
    usual = encoder_of(toy_weights["place"])
    assert not same_encoder(
        usual, encoder_of(edited(toy_weights["place"], tmp_path / "a", hidden_act="relu"))
    )
    assert usual == encoder_of(edited(toy_weights["place"], tmp_path / "b", transformers_version="9"))


def test_which_encoders_are_the_same(toy_weights):
    cast = open_modalities(["cast"], toy_weights)[0].encoder
    assert same_encoder(cast, released_form(cast)) and same_encoder(cast, f"{cast} float32")
    assert not same_encoder(cast, released_form(cast).replace("/1", "/2"))
    assert not same_encoder(cast, encoder_of(toy_weights["cast"]))
    assert same_encoder("my own", "my own") and not same_encoder("my own", "my other")
    assert not same_encoder("jpeg/1", "hue-histogram/1")


def test_bfloat16_agrees_with_float32_which_a_released_model_keeps(toy_weights, pictures, monkeypatch):
    monkeypatch.setattr(batching, "has_fast_bfloat16", lambda: True)
    network.cache_clear()
    fast = describe("place", toy_weights, pictures)
    released = describe("place", toy_weights, pictures, released_form(encoder_of(toy_weights["place"])))
    monkeypatch.setenv("LGSS_ENCODER_PRECISION", "float32")
    np.testing.assert_equal(describe("place", toy_weights, pictures), released)
    assert np.vecdot(unit_length(fast), unit_length(released)).min() > 0.999
    assert np.abs(fast - released).max() > 1e-4
    network.cache_clear()


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Puts a folder on a stand-in for the hub, as the newest revision of any repository."""
    revisions, cache = {}, tmp_path / "hub"

    def download(name, filename, revision=None):
        revision = revision or next(reversed(revisions))
        if not (revisions[revision] / filename).exists():
            raise errors.EntryNotFoundError(filename)
        snapshot = cache / f"models--{name.replace('/', '--')}" / "snapshots" / revision
        snapshot.mkdir(parents=True, exist_ok=True)
        return shutil.copy(revisions[revision] / filename, snapshot)

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return lambda revision, folder: revisions.update({revision: Path(folder)})


def test_a_stored_encoder_outlives_a_change_upstream(toy_weights, publish, tmp_path):
    publish("a" * 40, toy_weights["place"])
    stored = encoder_of("toy/place")
    assert f"toy/place@{'a' * 40}" in stored
    publish("b" * 40, write_toy_checkpoints(tmp_path / "newer", seed=1)["place"])
    assert not same_encoder(encoder_of("toy/place"), stored)
    for weights in ({}, {"place": "toy/place"}):
        assert open_modalities(["place"], weights, {"place": stored})[0].encoder == stored
    with pytest.raises(InputError, match="but the model has it from"):
        open_modalities(["place"], {"place": f"toy/place@{'b' * 40}"}, {"place": stored})


def test_a_repository_without_safetensors_is_not_blamed_on_the_connection(toy_weights, publish, tmp_path):
    folder = edited(toy_weights["place"], tmp_path / "pickled")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    publish("c" * 40, folder)
    with pytest.raises(InputError, match=r"toy/pickled: has no model\.safetensors"):
        encoder_of("toy/pickled")


def test_mistakes_in_naming_weights(toy_weights, tmp_path):
    for address, message in (
        (tmp_path / "nowhere", "no such folder"),
        (Path(toy_weights["place"], "model.safetensors"), "name the folder"),
        (toy_weights["detector"], "is a detr model, where dinov2 or resnet or siglip is needed"),
    ):
        with pytest.raises(InputError, match=message):
            encoder_of(address)
