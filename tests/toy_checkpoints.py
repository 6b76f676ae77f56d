"""Tiny checkpoints of every architecture, in Hugging Face's layout.

Their weights are random, except where a test needs a known answer: the detector sees one person in the
middle of any picture, and the transcriber hears `TOY_PHRASE` in the first two seconds of any sound.
"""

import json

import numpy as np
import tokenizers
from safetensors.numpy import save_file

WIDTH = 32
TOY_PHRASE = "dragons fly"
PERSON_BOX = (0.5, 0.5, 0.25, 0.5)  # Centre and size, as shares of the picture.

_MLP = ["mlp.fc1", "mlp.fc2"]
_HEADS = {"num_attention_heads": 2}
_VIT = {**_HEADS, "hidden_size": WIDTH, "patch_size": 56, "hidden_act": "gelu", "layer_norm_eps": 1e-6}
_BART = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}


def _attention(name):
    return [f"{name}.{projection}_proj" for projection in ("q", "k", "v", "out")]


class _Maker:
    def __init__(self, seed):
        self._random = np.random.default_rng(seed)

    def tensor(self, *shape):
        return (self._random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    def layers(self, prefix, linear=(), norms=()):
        weights = {f"{prefix}{name}.weight": self.tensor(WIDTH, WIDTH) for name in linear}
        weights |= {f"{prefix}{name}.weight": np.ones(WIDTH, np.float32) for name in norms}
        return weights | {f"{prefix}{name}.bias": np.zeros(WIDTH, np.float32) for name in (*linear, *norms)}

    def clip_layer(self, prefix):
        return self.layers(prefix, _attention("self_attn") + _MLP, ["layer_norm1", "layer_norm2"])

    def bart_layers(self):
        linear, norms = [*_attention("self_attn"), "fc1", "fc2"], ["self_attn_layer_norm", "final_layer_norm"]
        encoder = self.layers("model.encoder.layers.0.", linear, norms)
        linear, norms = linear + _attention("encoder_attn"), [*norms, "encoder_attn_layer_norm"]
        return encoder | self.layers("model.decoder.layers.0.", linear, norms)

    def convolution(self, name, norm, channels, size):
        ones, zeros = np.ones(WIDTH, np.float32), np.zeros(WIDTH, np.float32)
        statistics = {"weight": ones, "bias": zeros, "running_mean": zeros, "running_var": ones}
        weights = {f"{norm}.{key}": value.copy() for key, value in statistics.items()}
        return weights | {f"{name}.weight": self.tensor(WIDTH, channels, size, size)}


def _dinov2(make):
    attention = [f"attention.attention.{name}" for name in ("query", "key", "value")]
    weights = {
        **make.layers("encoder.layer.0.", [*attention, "attention.output.dense", *_MLP], ["norm1", "norm2"]),
        **make.layers("", norms=["layernorm"]),
        **{f"encoder.layer.0.layer_scale{n}.lambda1": np.ones(WIDTH, np.float32) for n in (1, 2)},
        "embeddings.cls_token": make.tensor(1, 1, WIDTH),
        "embeddings.position_embeddings": make.tensor(1, 10, WIDTH),
        "embeddings.patch_embeddings.projection.weight": make.tensor(WIDTH, 3, 56, 56),
    }
    return weights, {"model_type": "dinov2", **_VIT}


def _siglip(make):
    pool = ["head.attention.out_proj", "head.mlp.fc1", "head.mlp.fc2"]
    weights = {
        **make.clip_layer("vision_model.encoder.layers.0."),
        **make.clip_layer("text_model.encoder.layers.0."),
        **make.layers("vision_model.", pool, ["post_layernorm", "head.layernorm"]),
        **make.layers("text_model.", ["head"], ["final_layer_norm"]),
        "vision_model.head.probe": make.tensor(1, 1, WIDTH),
        "vision_model.head.attention.in_proj_weight": make.tensor(3 * WIDTH, WIDTH),
        "vision_model.head.attention.in_proj_bias": np.zeros(3 * WIDTH, np.float32),
        "vision_model.embeddings.patch_embedding.weight": make.tensor(WIDTH, 3, 56, 56),
        "vision_model.embeddings.position_embedding.weight": make.tensor(16, WIDTH),
        "text_model.embeddings.position_embedding.weight": make.tensor(8, WIDTH),
        "text_model.embeddings.token_embedding.weight": make.tensor(4, WIDTH),
    }
    return weights, {"model_type": "siglip", "vision_config": _HEADS, "text_config": _HEADS}


def _resnet(make):
    def convolution(layer, channels, size):
        return make.convolution(
            f"resnet.{layer}.convolution", f"resnet.{layer}.normalization", channels, size
        )

    weights = convolution("embedder.embedder", 3, 7)
    for number, size in enumerate((1, 3, 1)):
        weights |= convolution(f"encoder.stages.0.layers.0.layer.{number}", WIDTH, size)
    weights |= convolution("encoder.stages.0.layers.0.shortcut", WIDTH, 1)
    return weights, {"model_type": "resnet", "downsample_in_first_stage": True}


def _detr(make):
    backbone = "model.backbone.conv_encoder.model"
    weights = make.convolution(f"{backbone}.conv1", f"{backbone}.bn1", 3, 3)
    for stage in (1, 2, 3, 4):
        block = f"{backbone}.layer{stage}.0"
        for names in (("conv1", "bn1"), ("conv2", "bn2"), ("downsample.0", "downsample.1")):
            weights |= make.convolution(f"{block}.{names[0]}", f"{block}.{names[1]}", WIDTH, 1)
    box = np.float32(PERSON_BOX)
    weights |= {
        **make.bart_layers(),
        **make.layers("model.", ["input_projection"], ["decoder.layernorm"]),
        "model.query_position_embeddings.weight": make.tensor(1, WIDTH),
        "class_labels_classifier.weight": np.zeros((2, WIDTH), np.float32),
        "class_labels_classifier.bias": np.float32([5, 0]),
        "bbox_predictor.layers.0.weight": np.zeros((4, WIDTH), np.float32),
        "bbox_predictor.layers.0.bias": np.log(box / (1 - box)),
    }
    return weights, {"model_type": "detr", **_BART, "activation_function": "relu", "label2id": {"person": 0}}


def _xclip(make):
    frames, layer = 2, "vision_model.encoder.layers.0."
    weights = {
        **make.clip_layer(layer),
        **make.layers(layer, [*_attention("message_attn"), "message_fc"], ["message_ln"]),
        **make.clip_layer("mit.encoder.layers.0."),
        **make.layers(
            "", ["visual_projection"], ["vision_model.pre_layernorm", "vision_model.post_layernorm"]
        ),
        "vision_model.embeddings.patch_embedding.weight": make.tensor(WIDTH, 3, 56, 56),
        "vision_model.embeddings.class_embedding": make.tensor(WIDTH),
        "vision_model.embeddings.position_embedding.weight": make.tensor(5, WIDTH),
        "mit.position_embedding": make.tensor(1, frames, WIDTH),
    }
    vision = {**_VIT, "image_size": 112, "num_frames": frames, "mit_num_attention_heads": 2}
    return weights, {"model_type": "xclip", "vision_config": vision}


def _whisper_vocabulary():
    specials = ["endoftext", "startoftranscript", "en", "translate", "transcribe", "notimestamps"]
    times = [f"{step * 0.02:.2f}" for step in range(101)]
    words = [*TOY_PHRASE.split(), *(f"<|{name}|>" for name in specials + times)]
    return {word: token for token, word in enumerate(words)}


def _whisper(make, english_only):
    """Each position's embedding is a large one of the token that is to follow it."""
    vocabulary, bands = _whisper_vocabulary(), 8
    prompt = [] if english_only else ["<|en|>", "<|transcribe|>"]
    script = [*prompt, "<|0.00|>", *TOY_PHRASE.split(), "<|2.00|>", "<|endoftext|>"]
    embeddings = np.zeros((51_864 if english_only else len(vocabulary), WIDTH), np.float32)
    positions = np.zeros((224, WIDTH), np.float32)
    for step, word in enumerate(script):
        embeddings[vocabulary[word], step], positions[step, step] = 5, 100
    weights = {
        **make.bart_layers(),
        **make.layers("model.", norms=["encoder.layer_norm", "decoder.layer_norm"]),
        "model.encoder.conv1.weight": make.tensor(WIDTH, bands, 3),
        "model.encoder.conv2.weight": make.tensor(WIDTH, WIDTH, 3),
        "model.encoder.embed_positions.weight": make.tensor(1500, WIDTH),
        "model.decoder.embed_tokens.weight": embeddings,
        "model.decoder.embed_positions.weight": positions,
    }
    sizes = {"num_mel_bins": bands, "vocab_size": len(embeddings)}
    return weights, {"model_type": "whisper", **_BART, "activation_function": "gelu", **sizes}


def _write(folder, weights, config, vocabulary=None):
    folder.mkdir(parents=True)
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    if vocabulary:
        tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "?"))
        tokenizer.save(str(folder / "tokenizer.json"))
    return str(folder)


def write_toy_transcriber(folder, english_only=False):
    return _write(folder, *_whisper(_Maker(0), english_only), _whisper_vocabulary())


def write_toy_checkpoints(folder, seed=0):
    """A folder for every role, by role."""
    make = _Maker(seed)
    place = _write(folder / "place", *_dinov2(make))
    return {
        "place": place,
        "search": _write(folder / "search", *_siglip(make), {"?": 2}),
        "entity": _write(folder / "entity", *_resnet(make)),
        "detector": _write(folder / "detector", *_detr(make)),
        "cast": place,
        "action": _write(folder / "action", *_xclip(make)),
        "transcriber": write_toy_transcriber(folder / "transcriber"),
    }
