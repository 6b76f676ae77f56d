"""DINOv2: a picture's class token."""

import functools
import itertools
from collections.abc import Sequence
from typing import Self

import jax
import numpy as np
from flax import struct
from jaxtyping import Array, Float
from PIL import Image

from lgss_jax.features.encoders.attention import Attention
from lgss_jax.features.encoders.batching import Batched, fastest_dtype
from lgss_jax.features.encoders.checkpoint import Checkpoint, Tensors
from lgss_jax.features.encoders.hub import ModelFiles
from lgss_jax.features.encoders.layers import (
    FeedForward,
    LayerNorm,
    Linear,
    PatchEmbedding,
    Tokens,
    Weight,
    activation_named,
    with_class_token,
)
from lgss_jax.features.encoders.pixels import IMAGENET, Pixels, imagenet_crop, whole_frame
from lgss_jax.features.encoders.transformer import FIRST_TOKEN, Encoder, EncoderLayer, Settings
from lgss_jax.features.identity import RELEASED_INPUT
from lgss_jax.support.compilation import tuned_jit

# Of a whole frame. One number for all shapes, so that the layers are compiled once. Its grids fit any frame
# from 1:4 to 4:1 with no more stretching than DINOv2 met in training, a third.
_PATCHES = 120


def _scaled_linear(tensors: Tensors, layer_scale: Float[np.ndarray, " unit"]) -> Linear:
    """A linear layer with the layer scale that follows it multiplied in."""
    weight = tensors["weight"] * layer_scale[:, None]
    return Linear(weight.astype(tensors.matrix_dtype), tensors["bias"] * layer_scale)


def _read_layer(tensors: Tensors, settings: Settings) -> EncoderLayer:
    projections = tensors / "attention.attention"
    attention = Attention(
        query=Linear.read(projections / "query"),
        key=Linear.read(projections / "key"),
        value=Linear.read(projections / "value"),
        output=_scaled_linear(tensors / "attention.output.dense", tensors["layer_scale1.lambda1"]),
        heads=settings.heads,
    )
    feed_forward = FeedForward(
        expand=Linear.read(tensors / "mlp.fc1"),
        contract=_scaled_linear(tensors / "mlp.fc2", tensors["layer_scale2.lambda1"]),
        activation=activation_named(settings.activation),
    )
    first_norm = LayerNorm.read(tensors / "norm1", settings.epsilon)
    second_norm = LayerNorm.read(tensors / "norm2", settings.epsilon)
    return EncoderLayer(first_norm, attention, second_norm, feed_forward)


def _bicubic(source: int, target: int) -> Float[np.ndarray, "target source"]:
    """Resamples with PyTorch's cubic kernel (a = -0.75), which neither JAX's nor Pillow's is."""
    position = (np.arange(target)[:, None] + 0.5) * source / target - 0.5
    taps = np.floor(position).astype(int) + np.arange(-1, 3)
    distance = np.abs(position - taps)
    near = (1.25 * distance - 2.25) * distance**2 + 1
    far = -0.75 * (((distance - 5) * distance + 8) * distance - 4)
    weights = np.where(distance <= 1, near, far)
    one_hot_taps = np.eye(source)[taps.clip(0, source - 1)]
    return np.einsum("tk,tks->ts", weights, one_hot_taps).astype(np.float32)


def _resized_positions(
    positions: Float[np.ndarray, "trained width"], rows: int, columns: int
) -> Float[np.ndarray, "token width"]:
    """The class token's position, then those of the square grid in training resampled to another."""
    of_class, grid = np.split(positions, [1])
    side = round(len(grid) ** 0.5)
    grid = grid.reshape(side, side, -1)
    grid = np.einsum("ry,cx,yxw->rcw", _bicubic(side, rows), _bicubic(side, columns), grid, optimize=True)
    return np.concatenate([of_class, grid.reshape(rows * columns, -1)])


class _Network(struct.PyTreeNode):
    patches: PatchEmbedding
    class_token: Weight
    positions: Weight
    encoder: Encoder

    @classmethod
    def read(cls, tensors: Tensors) -> Self:
        config = tensors.checkpoint.config
        settings = Settings(config["num_attention_heads"], config["hidden_act"], config["layer_norm_eps"])
        embeddings = tensors / "embeddings"
        patches = PatchEmbedding.read(embeddings / "patch_embeddings.projection")
        layers = [_read_layer(layer, settings) for layer in (tensors / "encoder.layer").numbered()]
        encoder = Encoder(layers, LayerNorm.read(tensors / "layernorm", settings.epsilon))
        return cls(patches, embeddings["cls_token"], embeddings["position_embeddings"][0], encoder)

    def for_size(self, height: int, width: int) -> Self:
        rows, columns = height // self.patches.size, width // self.patches.size
        return self.replace(positions=_resized_positions(np.asarray(self.positions), rows, columns))

    def __call__(self, pixels: Pixels) -> Float[Array, "batch width"]:
        return self.encoder(self._tokens(pixels), FIRST_TOKEN).squeeze(1)

    @tuned_jit
    def _tokens(self, pixels: Pixels) -> Tokens:
        return with_class_token(self.class_token, self.patches(IMAGENET(pixels))) + self.positions


@functools.lru_cache(1)  # Two versions of the input share the weights.
def _loaded(files: ModelFiles, dtype: np.dtype) -> _Network:
    tensors = Checkpoint(files).tensors(dtype)
    if "dinov2" in tensors:  # A checkpoint with a classifier on top.
        tensors /= "dinov2"
    return jax.device_put(_Network.read(tensors))


class Dinov2:
    """`embed` takes pictures of any size, and `embed_pixels` arrays whose sides are whole patches."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._network = _loaded(checkpoint.files, np.dtype(fastest_dtype(checkpoint)))
        self._is_cropped = checkpoint.input_version == RELEASED_INPUT
        self.for_size = functools.cache(self._for_size)

    def _for_size(self, height: int, width: int) -> Batched:
        return Batched(self._network.for_size(height, width), cpu_size=4)

    def embed_pixels(self, pixels: Sequence[np.ndarray] | np.ndarray) -> Float[np.ndarray, "picture width"]:
        by_size = itertools.groupby(pixels, key=lambda each: each.shape[:2])
        return np.concatenate([self.for_size(*size)(list(run)) for size, run in by_size])

    def embed(self, pictures: Sequence[Image.Image]) -> Float[np.ndarray, "picture width"]:
        if self._is_cropped:
            return self.embed_pixels([imagenet_crop(picture) for picture in pictures])
        patch = self._network.patches.size
        return self.embed_pixels([whole_frame(picture, _PATCHES, patch) for picture in pictures])
