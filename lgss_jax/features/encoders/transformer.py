"""The transformer layers that the pretrained networks share, and stacks of them."""

from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from lgss_jax.features.encoders.attention import Attention
from lgss_jax.features.encoders.checkpoint import Tensors
from lgss_jax.features.encoders.layers import FeedForward, LayerNorm, Tokens

Layer = TypeVar("Layer")

EVERY_TOKEN, FIRST_TOKEN, LAST_TOKEN = slice(None), slice(0, 1), slice(-1, None)


class Settings(NamedTuple):
    """What a layer's tensors do not tell."""

    heads: int
    activation: str
    epsilon: float = 1e-5


class EncoderLayer(struct.PyTreeNode):
    """Self-attention and a feed-forward network, each with a layer norm before it."""

    attention_norm: LayerNorm
    attention: Attention
    feed_forward_norm: LayerNorm
    feed_forward: FeedForward

    @classmethod
    def read_clip(cls, tensors: Tensors, settings: Settings) -> Self:
        """Reads the names of CLIP, SigLIP and X-CLIP."""
        return cls(
            LayerNorm.read(tensors / "layer_norm1", settings.epsilon),
            Attention.read(tensors / "self_attn", settings.heads),
            LayerNorm.read(tensors / "layer_norm2", settings.epsilon),
            FeedForward.read(tensors / "mlp", settings.activation),
        )

    @classmethod
    def read_bart(cls, tensors: Tensors, settings: Settings) -> Self:
        """Reads the names that DETR and Whisper took from BART."""
        return cls(
            LayerNorm.read(tensors / "self_attn_layer_norm", settings.epsilon),
            Attention.read(tensors / "self_attn", settings.heads),
            LayerNorm.read(tensors / "final_layer_norm", settings.epsilon),
            FeedForward.read(tensors, settings.activation),
        )

    def __call__(self, x: Tokens, kept: slice = EVERY_TOKEN) -> Tokens:
        """The `kept` tokens' output. The others are attended to, and cost nothing more."""
        normed = self.attention_norm(x)
        x = x[:, kept] + self.attention(normed[:, kept], self.attention.memory(normed))
        return x + self.feed_forward(self.feed_forward_norm(x))


class DecoderLayer(struct.PyTreeNode):
    """An encoder layer's parts, and cross-attention. DETR and Whisper each join them in their own way."""

    own: EncoderLayer
    cross_attention_norm: LayerNorm
    cross_attention: Attention

    @classmethod
    def read(cls, tensors: Tensors, settings: Settings) -> Self:
        return cls(
            EncoderLayer.read_bart(tensors, settings),
            LayerNorm.read(tensors / "encoder_attn_layer_norm", settings.epsilon),
            Attention.read(tensors / "encoder_attn", settings.heads),
        )


class Stack(struct.PyTreeNode, Generic[Layer]):
    """Layers of one shape. They are scanned, so that they compile as one."""

    stacked: Layer | None

    @classmethod
    def of(cls, layers: Iterable[Layer]) -> Self:
        flattened = [jax.tree.flatten(layer) for layer in layers]
        if not flattened:
            return cls(None)
        structure, unstacked = flattened[0][1], [leaves for leaves, _ in flattened]
        stacked = []
        while unstacked[0]:  # A kind of tensor at a time, so that the weights are never held twice.
            stacked.append(jax.device_put(np.stack([leaves.pop(0) for leaves in unstacked])))
        return cls(jax.tree.unflatten(structure, stacked))

    def run(self, apply: Callable[[Layer, Tokens], Tokens], x: Tokens) -> Tokens:
        if self.stacked is None:
            return x
        return jax.lax.scan(lambda x, layer: (apply(layer, x), None), jnp.asarray(x), self.stacked)[0]


class Encoder(struct.PyTreeNode):
    """Encoder layers and a closing norm. The last layer works out only the tokens that are asked for."""

    earlier: Stack[EncoderLayer]
    last: EncoderLayer
    norm: LayerNorm

    @classmethod
    def of(cls, layers: list[EncoderLayer], norm: LayerNorm) -> Self:
        """Empties `layers`, so that each tensor is freed once it is stacked."""
        last = layers.pop()
        return cls(Stack.of(layers.pop(0) for _ in range(len(layers))), last, norm)

    def __call__(self, x: Tokens, kept: slice = EVERY_TOKEN) -> Tokens:
        return self.norm(self.last(self.earlier.run(EncoderLayer.__call__, x), kept))
