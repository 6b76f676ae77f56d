"""DETR with a ResNet-50: where the people in a picture are."""

import itertools
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8
from PIL import Image

from lgss_jax.features.encoders.batching import IMAGENET, Batched, normalised
from lgss_jax.features.encoders.checkpoint import DECODER_LAYER, ENCODER_LAYER, Checkpoint
from lgss_jax.features.encoders.transformer import Transformer, dense, layer_norm

SIZE = (512, 320)
_BACKBONE = "model.backbone.conv_encoder.model."
_CONFIDENT = 0.8
_MOST_PEOPLE = 4

Maps = Float[Array, "batch height width channel"]


def _folded(checkpoint: Checkpoint, conv: str, norm: str) -> dict[str, np.ndarray]:
    """A convolution with its frozen batch norm multiplied in."""
    gain, shift, mean, variance = (
        checkpoint.tensor(f"{_BACKBONE}{norm}.{key}")
        for key in ("weight", "bias", "running_mean", "running_var")
    )
    gain = gain / np.sqrt(variance + 1e-5)
    kernel = checkpoint.tensor(f"{_BACKBONE}{conv}.weight").transpose(2, 3, 1, 0)
    return {"kernel": kernel * gain, "bias": shift - mean * gain}


def _backbone_params(checkpoint: Checkpoint) -> dict[str, Any]:
    def block(name: str) -> dict[str, Any]:
        convs: dict[str, Any] = {
            "convs": [_folded(checkpoint, f"{name}.conv{n}", f"{name}.bn{n}") for n in (1, 2, 3)]
        }
        if name.endswith(".0"):
            convs["shortcut"] = _folded(checkpoint, f"{name}.downsample.0", f"{name}.downsample.1")
        return convs

    def stage(number: int) -> list[Any]:
        names = (f"layer{number}.{index}" for index in itertools.count())
        return [
            block(name)
            for name in itertools.takewhile(lambda n: f"{_BACKBONE}{n}.conv1.weight" in checkpoint, names)
        ]

    return {"stem": _folded(checkpoint, "conv1", "bn1"), "stages": [stage(number) for number in (1, 2, 3, 4)]}


def _conv(params: Any, x: Maps, stride: int = 1) -> Maps:
    size = len(params["kernel"])
    if size == 1:
        return x[:, ::stride, ::stride] @ params["kernel"][0, 0] + params["bias"]
    layer = nn.Conv(len(params["bias"]), (size, size), stride, size // 2)
    return layer.apply({"params": params}, x)  # type: ignore[return-value]


def _resnet(params: Any, x: Maps) -> Maps:
    x = nn.max_pool(nn.relu(_conv(params["stem"], x, 2)), (3, 3), (2, 2), ((1, 1), (1, 1)))
    for number, stage in enumerate(params["stages"]):
        for block in stage:
            stride, (narrow, spatial, widen) = 2 if number and "shortcut" in block else 1, block["convs"]
            change = _conv(widen, nn.relu(_conv(spatial, nn.relu(_conv(narrow, x)), stride)))
            x = nn.relu(change + (_conv(block["shortcut"], x, stride) if "shortcut" in block else x))
    return x


def _sine_positions(rows: int, columns: int, width: int) -> Float[np.ndarray, "cell width"]:
    def along(count: int) -> np.ndarray:
        angles = (
            np.arange(1, count + 1)[:, None]
            / count
            * 2
            * np.pi
            / 10_000 ** (np.arange(width // 4) / (width // 4))
        )
        return np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(count, -1)

    return np.hstack([along(rows).repeat(columns, axis=0), np.tile(along(columns), (rows, 1))]).astype(
        np.float32
    )


class Detr:
    def __init__(self, checkpoint: Checkpoint) -> None:
        config = checkpoint.config
        names = {
            "input": "input_projection",
            "queries": "query_position_embeddings.weight",
            "norm": "decoder.layernorm",
        }
        params: dict[str, Any] = checkpoint.parts("model.", names) | {
            "backbone": _backbone_params(checkpoint),
            "encoder": checkpoint.layers("model.encoder.layers", ENCODER_LAYER),
            "decoder": checkpoint.layers("model.decoder.layers", DECODER_LAYER),
            "classes": checkpoint.part("class_labels_classifier"),
            "box": [checkpoint.part(f"bbox_predictor.layers.{number}") for number in range(3)],
        }
        params["input"]["weight"] = params["input"]["weight"][..., 0, 0]
        stack = Transformer(
            config["encoder_attention_heads"], config["activation_function"], norm_first=False
        )

        def forward(
            params: Any, pixels: UInt8[Array, "batch height width 3"]
        ) -> Float[Array, "batch query class+4"]:
            maps = dense(params["input"], _resnet(params["backbone"], normalised(pixels, *IMAGENET)))
            cells = jnp.asarray(_sine_positions(*maps.shape[1:]))
            encoded = stack.run(params["encoder"], maps.reshape(len(maps), *cells.shape), position=cells)
            x = stack.run(
                params["decoder"],
                jnp.zeros((len(maps), *params["queries"].shape)),
                position=params["queries"],
                memory=lambda cross: stack.keys_and_values(cross, encoded, cells),
            )
            x = layer_norm(params["norm"], x, stack.epsilon)
            box = dense(
                params["box"][2], nn.relu(dense(params["box"][1], nn.relu(dense(params["box"][0], x))))
            )
            return jnp.concatenate([jax.nn.softmax(dense(params["classes"], x)), nn.sigmoid(box)], axis=-1)

        self._person = config["label2id"]["person"]
        self.detect_pixels = Batched(forward, params, 1)

    def people(self, pictures: Sequence[Image.Image]) -> list[list[Image.Image]]:
        """Crops of each picture's largest people."""
        detections = self.detect_pixels(
            [np.asarray(p.resize(SIZE, Image.Resampling.BILINEAR)) for p in pictures]
        )
        crops = []
        for picture, found in zip(pictures, detections, strict=True):
            boxes = found[found[:, self._person] > _CONFIDENT, -4:]
            boxes = boxes[np.argsort(-boxes[:, 2:].prod(axis=1))[:_MOST_PEOPLE]]
            corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2]).clip(0, 1)
            corners = (corners * (picture.size * 2)).round().astype(int)
            crops.append([picture.crop(box.tolist()) for box in corners if (box[2:] - box[:2]).min() >= 8])
        return crops
