"""Each encoder against transformers, on the real weights.

These download about 4 GB and need PyTorch, so they run only with LGSS_TEST_ENCODERS=1.
"""

import os

import numpy as np
import pytest
from PIL import Image

from lgss_jax.features.encoders import detr, whisper
from lgss_jax.features.weights import DEFAULT_WEIGHTS, Weights, network
from lgss_jax.video.sound import Sound
from lgss_jax.video.source import Video

if not os.environ.get("LGSS_TEST_ENCODERS"):
    pytest.skip("LGSS_TEST_ENCODERS is not set", allow_module_level=True)

import torch
import transformers
from safetensors.torch import load_file

from benchmarks.encoders import load_reference, timm_name

torch.set_grad_enabled(False)
MEAN, SPREAD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


@pytest.fixture(scope="module")
def pictures(shared):
    with Video(shared / "data/video/ovsd_05_first_100s.mp4") as video:
        return [frame.to_image() for number, frame in enumerate(video.frames()) if number % 300 == 200]


def both(role, kind, reference, name=None):
    name = name or DEFAULT_WEIGHTS[role]
    return network(Weights({role: name}).open(role, kind)), load_reference(reference, name), name


def as_input(pixels):
    return torch.tensor((pixels / np.float32(255) - MEAN) / SPREAD).permute(0, 3, 1, 2)


def assert_alike(ours, theirs):
    theirs = np.asarray(getattr(theirs, "pooler_output", theirs))
    cosines = np.vecdot(ours, theirs) / np.linalg.norm(ours, axis=-1) / np.linalg.norm(theirs, axis=-1)
    print(f"lowest cosine {cosines.min():.7f}")
    assert cosines.min() >= 0.999


def test_dinov2_on_whole_frames(pictures):
    ours, theirs, _ = both("place", "dinov2", transformers.Dinov2Model)
    pixels = np.stack([picture.resize((210, 112), Image.Resampling.BICUBIC) for picture in pictures])
    assert_alike(ours.embed(pictures), theirs(as_input(pixels)))


def test_dinov2_on_the_released_input(pictures, monkeypatch):
    monkeypatch.setenv("LGSS_ENCODER_INPUT", "0.1")
    ours, theirs, name = both("place", "dinov2", transformers.Dinov2Model)
    inputs = transformers.BitImageProcessorPil.from_pretrained(name)(pictures, return_tensors="pt")
    assert_alike(ours.embed(pictures), theirs(**inputs))


def test_resnet(pictures):
    ours, theirs, name = both("entity", "resnet", transformers.ResNetModel)
    inputs = transformers.ConvNextImageProcessorPil.from_pretrained(name)(pictures, return_tensors="pt")
    found = ours.embed(pictures)
    assert found.shape == (len(pictures), 2048)
    assert_alike(found, theirs(**inputs).pooler_output[..., 0, 0])


@pytest.mark.parametrize(
    "design",
    [{"layer_type": "basic"}, {"downsample_in_first_stage": True}, {"downsample_in_bottleneck": True}],
)
def test_other_resnets(pictures, tmp_path, design):
    config = transformers.ResNetConfig(embedding_size=16, hidden_sizes=[16, 32], depths=[2, 2], **design)
    theirs = transformers.ResNetModel(config).eval()
    theirs.save_pretrained(tmp_path, max_shard_size="10KB")
    pixels = np.stack([picture.resize((224, 224)) for picture in pictures])
    found = network(Weights({"place": tmp_path}).open("place", "resnet")).embed_pixels(pixels)
    np.testing.assert_allclose(found, theirs(as_input(pixels)).pooler_output[..., 0, 0], atol=1e-4)


def test_a_resnet_of_timm(pictures):
    checkpoint = Weights({"place": "timm/resnet50.a1_in1k"}).open("place", "resnet")
    saved = load_file(checkpoint.files.path("model.safetensors"))
    theirs = transformers.ResNetModel(transformers.ResNetConfig()).eval()
    theirs.load_state_dict({key: saved[timm_name(key)] for key in theirs.state_dict()})
    pixels = np.stack([picture.resize((224, 224)) for picture in pictures[:2]])
    assert_alike(network(checkpoint).embed_pixels(pixels), theirs(as_input(pixels)).pooler_output[..., 0, 0])


@pytest.mark.parametrize(
    ("role", "stored"),
    [
        ("place", "dinov2:e182c144c20a/1"),
        ("detector", "detr:ffabb2f3c6e7/1"),
        ("action", "xclip:a04e2a3ded60/1"),
        ("search", "siglip:f3bcba2815ff/1"),
    ],
)
def test_the_first_releases_defaults_are_found_again(role, stored):
    checkpoint = Weights({}).open(role, stored.partition(":")[0], made_by=stored)
    assert checkpoint.identity.startswith(f"{stored} (") and checkpoint.float32


def test_xclip(pictures):
    ours, theirs, name = both("action", "xclip", transformers.XCLIPModel)
    inputs = transformers.VideoMAEImageProcessorPil.from_pretrained(name)([pictures], return_tensors="pt")
    assert_alike(ours.embed([pictures]), theirs.get_video_features(**inputs))


@pytest.mark.parametrize("name", [DEFAULT_WEIGHTS["search"], "google/siglip2-base-patch16-224"])
def test_siglip(pictures, name):
    ours, theirs, _ = both("search", "siglip", transformers.SiglipModel, name)
    inputs = transformers.SiglipImageProcessorPil.from_pretrained(name)(pictures[:3], return_tensors="pt")
    assert_alike(ours.embed(pictures[:3]), theirs.get_image_features(**inputs))
    sentences = ["A man and a woman on a bridge.", "it's a ROCKET, lifting-off"]
    tokens = transformers.AutoTokenizer.from_pretrained(name)(
        [sentence.lower() for sentence in sentences], padding="max_length", max_length=64, return_tensors="pt"
    )
    np.testing.assert_equal([ours.tokens(sentence) for sentence in sentences], tokens["input_ids"].numpy())
    assert_alike(ours.embed_text(sentences), theirs.get_text_features(tokens["input_ids"]))


def test_detr(pictures):
    ours, theirs, _ = both("detector", "detr", transformers.DetrForObjectDetection)
    pixels = np.stack([picture.resize(detr.SIZE, Image.Resampling.BILINEAR) for picture in pictures[1:4]])
    expected = theirs(as_input(pixels))
    found = ours.detect_pixels(pixels)
    assert_alike(found[..., :-4], expected.logits.softmax(-1))
    np.testing.assert_allclose(found[..., -4:], expected.pred_boxes, atol=2e-3)
    assert [bool(people) for people in ours.people([pictures[2], Image.new("RGB", (640, 360), "blue")])] == [
        True,
        False,
    ]


@pytest.mark.parametrize("name", [DEFAULT_WEIGHTS["transcriber"], "openai/whisper-tiny.en"])
def test_whisper(spoken, name):
    ours, theirs, _ = both("transcriber", "whisper", transformers.WhisperModel, name)
    with Sound(spoken, 0.0, 16_000) as sound:
        samples = sound.read(0, 8)[0]
    mel = transformers.WhisperFeatureExtractor.from_pretrained(name)(
        samples, sampling_rate=16_000, return_tensors="pt"
    )
    encoded = ours.encoder(whisper.log_mel(samples, 80)[None])
    assert_alike(np.asarray(encoded), theirs.encoder(mel["input_features"]).last_hidden_state)
    phrases = ours.transcribe(samples)
    print(phrases)
    assert "morning" in " ".join(text for _, _, text in phrases).lower()
