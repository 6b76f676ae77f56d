"""DETR: where the people in a picture are."""

from collections.abc import Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float
from PIL import Image

from lgss_jax.features.encoders.batching import Batched
from lgss_jax.features.encoders.checkpoint import Checkpoint, Tensors
from lgss_jax.features.encoders.layers import LayerNorm, Linear, Tokens, Weight
from lgss_jax.features.encoders.pixels import Pixels
from lgss_jax.features.encoders.resnet import Backbone
from lgss_jax.features.encoders.transformer import DecoderLayer, EncoderLayer, Settings
from lgss_jax.support.compilation import tuned_jit

SIZE = (512, 320)
_LEAST_CONFIDENCE = 0.8
_MOST_PEOPLE = 4
_LEAST_PIXELS = 8  # On each side of a person's box.
_SINE_TEMPERATURE = 10_000


def _sine_positions(rows: int, columns: int, width: int) -> Float[np.ndarray, "cell width"]:
    """Half of each cell's numbers tell its row, and half its column."""

    def along(count: int) -> Float[np.ndarray, "count half"]:
        turns = np.arange(1, count + 1) / count
        wavelengths = _SINE_TEMPERATURE ** np.linspace(0, 1, width // 4, endpoint=False)
        angles = 2 * np.pi * turns[:, None] / wavelengths
        return np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(count, -1)

    of_row, of_column = along(rows).repeat(columns, axis=0), np.tile(along(columns), (rows, 1))
    return np.hstack([of_row, of_column]).astype(np.float32)


# DETR adds positions to queries and keys in every layer, and has each norm after its residual.
def _self_attention(layer: EncoderLayer, x: Tokens, position: Tokens) -> Tokens:
    return layer.attention_norm(x + layer.attention(x + position, layer.attention.memory(x, position)))


def _feed_forward(layer: EncoderLayer, x: Tokens) -> Tokens:
    return layer.feed_forward_norm(x + layer.feed_forward(x))


@tuned_jit
def _encode(layer: EncoderLayer, x: Tokens, cells: Tokens) -> Tokens:
    return _feed_forward(layer, _self_attention(layer, x, cells))


@tuned_jit
def _decode(layer: DecoderLayer, x: Tokens, queries: Tokens, encoded: Tokens, cells: Tokens) -> Tokens:
    x = _self_attention(layer.own, x, queries)
    seen = layer.cross_attention(x + queries, layer.cross_attention.memory(encoded, cells))
    return _feed_forward(layer.own, layer.cross_attention_norm(x + seen))


class _Network(struct.PyTreeNode):
    backbone: Backbone
    projection: Linear
    encoder: list[EncoderLayer]
    queries: Weight
    decoder: list[DecoderLayer]
    norm: LayerNorm
    classifier: Linear
    box_layers: list[Linear]

    @classmethod
    def read(cls, tensors: Tensors) -> Self:
        config, model = tensors.checkpoint.config, tensors / "model"
        if config.get("dilation") or config.get("position_embedding_type", "sine") != "sine":
            raise tensors.unsupported("has a dilated backbone or learned positions")
        encoding = Settings(config["encoder_attention_heads"], config["activation_function"])
        decoding = encoding._replace(heads=config["decoder_attention_heads"])
        encoder_layers = (model / "encoder.layers").numbered()
        decoder_layers = (model / "decoder.layers").numbered()
        return cls(
            backbone=Backbone.read(
                model / "backbone.conv_encoder.model", config.get("backbone_config") or {}
            ),
            projection=Linear.read(model / "input_projection"),
            encoder=[EncoderLayer.read_bart(layer, encoding) for layer in encoder_layers],
            queries=model["query_position_embeddings.weight"][None],
            decoder=[DecoderLayer.read(layer, decoding) for layer in decoder_layers],
            norm=LayerNorm.read(model / "decoder.layernorm", decoding.epsilon),
            classifier=Linear.read(tensors / "class_labels_classifier"),
            box_layers=[Linear.read(layer) for layer in (tensors / "bbox_predictor.layers").numbered()],
        )

    def __call__(self, pixels: Pixels) -> Float[Array, "batch query class+4"]:
        """For each query, the classes' probabilities and then its box's centre and size, from 0 to 1."""
        encoded, cells = self._tokens_and_positions(pixels)
        for encoder_layer in self.encoder:
            encoded = _encode(encoder_layer, encoded, cells)
        x: Weight = np.zeros((len(pixels), *self.queries.shape[1:]), np.float32)
        for decoder_layer in self.decoder:
            x = _decode(decoder_layer, x, self.queries, encoded, cells)
        return self._classes_and_boxes(x)

    @tuned_jit
    def _tokens_and_positions(self, pixels: Pixels) -> tuple[Tokens, Tokens]:
        maps = self.projection(self.backbone(pixels))
        count, rows, columns, width = maps.shape
        cells = jnp.asarray(_sine_positions(rows, columns, width))
        return maps.reshape(count, rows * columns, width), cells[None]

    @tuned_jit
    def _classes_and_boxes(self, x: Tokens) -> Float[Array, "batch query class+4"]:
        objects = self.norm(x)
        hidden = objects
        for layer in self.box_layers[:-1]:
            hidden = jax.nn.relu(layer(hidden))
        boxes = jax.nn.sigmoid(self.box_layers[-1](hidden))
        return jnp.concatenate([jax.nn.softmax(self.classifier(objects)), boxes], axis=-1)


class Detr:
    """Always in float32: rounding would move people across the threshold of confidence."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        tensors = checkpoint.tensors()
        if "person" not in checkpoint.config["label2id"]:
            raise tensors.unsupported("has no class 'person'")
        self._person = int(checkpoint.config["label2id"]["person"])
        self.detect_pixels = Batched(_Network.read(tensors), cpu_size=1, accelerator_size=8)

    def people(self, pictures: Sequence[Image.Image]) -> list[list[Image.Image]]:
        """Crops of each picture's largest people."""
        resized = [np.asarray(picture.resize(SIZE, Image.Resampling.BILINEAR)) for picture in pictures]
        return list(map(self._crops, pictures, self.detect_pixels(resized)))

    def _crops(self, picture: Image.Image, found: Float[np.ndarray, "query class+4"]) -> list[Image.Image]:
        boxes = found[found[:, self._person] > _LEAST_CONFIDENCE, -4:]
        largest = np.argsort(-boxes[:, 2:].prod(axis=1))[:_MOST_PEOPLE]
        centres, sizes = np.hsplit(boxes[largest], 2)
        shares = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1)
        corners = (shares * np.tile(picture.size, 2)).round().astype(int).tolist()
        return [
            picture.crop((left, top, right, bottom))
            for left, top, right, bottom in corners
            if min(right - left, bottom - top) >= _LEAST_PIXELS
        ]
