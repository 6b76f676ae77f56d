"""ResNets: a picture's pooled features, and the maps that DETR starts from."""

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
from lgss_jax.features.encoders.layers import Linear, Weight
from lgss_jax.features.encoders.pixels import IMAGENET, Pixels, imagenet_crop
from lgss_jax.support.compilation import tuned_jit

Maps = Float[Array, "batch height width channel"]

_BATCH_NORM_EPSILON = 1e-5


class Convolution(struct.PyTreeNode):
    """`kernel` is [height, width, channel, unit]."""

    kernel: Weight
    bias: Weight
    stride: int = struct.field(pytree_node=False)

    def __call__(self, x: Maps) -> Maps:
        size = len(self.kernel)
        convolved = jax.lax.conv_general_dilated(
            x,
            jnp.asarray(self.kernel),
            window_strides=(self.stride, self.stride),
            padding=[(size // 2, size // 2)] * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            precision="highest",
        )
        return convolved + self.bias


class Pointwise(struct.PyTreeNode):
    """A convolution of size 1, as the matrix product that XLA computes faster."""

    linear: Linear
    stride: int = struct.field(pytree_node=False)

    def __call__(self, x: Maps) -> Maps:
        return self.linear(x[:, :: self.stride, :: self.stride])


Filter = Convolution | Pointwise


def _read_filter(convolution: Tensors, norm: Tensors, stride: int) -> Filter:
    """A convolution with its frozen batch norm multiplied in."""
    gain = norm["weight"] / np.sqrt(norm["running_var"] + _BATCH_NORM_EPSILON)
    bias = norm["bias"] - norm["running_mean"] * gain
    weight = convolution["weight"] * gain[:, None, None, None]
    if weight.shape[2:] == (1, 1):
        return Pointwise(Linear(weight[..., 0, 0], bias), stride)
    return Convolution(weight.transpose(2, 3, 1, 0), bias, stride)


class Block(struct.PyTreeNode):
    """Two convolutions or, in a bottleneck, three, beside a shortcut."""

    convolutions: list[Filter]
    shortcut: Filter | None

    def __call__(self, x: Maps) -> Maps:
        change = x
        for convolution in self.convolutions[:-1]:
            change = jax.nn.relu(convolution(change))
        change = self.convolutions[-1](change)
        return jax.nn.relu(change + (x if self.shortcut is None else self.shortcut(x)))


class Backbone(struct.PyTreeNode):
    stem: Filter
    blocks: list[Block]

    @classmethod
    def read(cls, tensors: Tensors, config: dict[str, object]) -> Self:
        """Reads the names of transformers or, without them, those of timm and torchvision."""
        if config.get("hidden_act", "relu") != "relu":
            raise tensors.unsupported(f"has the activation {config['hidden_act']}")
        if "embedder" in tensors:
            return cls(*_read_transformers(tensors, config))
        return cls(*_read_timm(tensors))

    def __call__(self, pixels: Pixels) -> Maps:
        x = _max_pool(jax.nn.relu(self.stem(IMAGENET(pixels))))
        for block in self.blocks:
            x = block(x)
        return x


def _max_pool(x: Maps) -> Maps:
    padding = ((0, 0), (1, 1), (1, 1), (0, 0))
    return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), padding)


def _strides(count: int, stride: int, in_first: bool = False) -> list[int]:
    """Of a block's convolutions. A bottleneck strides in its middle one, unless it is of the first design."""
    if count == 2:
        return [stride, 1]
    return [stride, 1, 1] if in_first else [1, stride, 1]


def _read_transformers(tensors: Tensors, config: dict[str, object]) -> tuple[Filter, list[Block]]:
    def read(layer: Tensors, stride: int) -> Filter:
        return _read_filter(layer / "convolution", layer / "normalization", stride)

    blocks = []
    for stage_number, stage in enumerate((tensors / "encoder.stages").numbered()):
        shrinks = stage_number > 0 or config.get("downsample_in_first_stage")
        for block_number, block in enumerate((stage / "layers").numbered()):
            stride = 2 if shrinks and block_number == 0 else 1
            layers = list((block / "layer").numbered())
            strides = _strides(len(layers), stride, bool(config.get("downsample_in_bottleneck")))
            shortcut = read(block / "shortcut", stride) if "shortcut" in block else None
            blocks.append(Block(list(map(read, layers, strides)), shortcut))
    return read(tensors / "embedder.embedder", 2), blocks


def _read_timm(tensors: Tensors) -> tuple[Filter, list[Block]]:
    blocks = []
    for stage_number in (1, 2, 3, 4):
        for block_number, block in enumerate((tensors / f"layer{stage_number}").numbered()):
            stride = 2 if stage_number > 1 and block_number == 0 else 1
            convolutions = [
                _read_filter(block / f"conv{number}", block / f"bn{number}", own_stride)
                for number, own_stride in enumerate(_strides(3 if "conv3" in block else 2, stride), 1)
            ]
            shortcut = None
            if "downsample" in block:
                shortcut = _read_filter(block / "downsample.0", block / "downsample.1", stride)
            blocks.append(Block(convolutions, shortcut))
    return _read_filter(tensors / "conv1", tensors / "bn1", 2), blocks


class _Pooled(struct.PyTreeNode):
    backbone: Backbone

    @tuned_jit
    def __call__(self, pixels: Pixels) -> Float[Array, "batch channel"]:
        return self.backbone(pixels).mean(axis=(1, 2))


class ResNet:
    """The mean of the last maps, from the 224-pixel middle of a picture resized to 256, as BaSSL takes it.

    Always in float32: in bfloat16, ResNet-50's features agree with these to a cosine of only 0.998.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        tensors = checkpoint.tensors()
        if "resnet" in tensors:  # A checkpoint with a classifier on top.
            tensors /= "resnet"
        self.embed_pixels = Batched(_Pooled(Backbone.read(tensors, checkpoint.config)), cpu_size=2)

    def embed(self, pictures: Sequence[Image.Image]) -> Float[np.ndarray, "picture channel"]:
        return self.embed_pixels([imagenet_crop(picture) for picture in pictures])
