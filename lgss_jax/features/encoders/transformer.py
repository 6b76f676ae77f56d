"""The transformer layers that the pretrained networks share."""

import functools
from typing import NamedTuple, Self

from flax import struct

from lgss_jax.features.encoders.attention import Attention
from lgss_jax.features.encoders.checkpoint import Tensors
from lgss_jax.features.encoders.layers import FeedForward, LayerNorm, Tokens
from lgss_jax.support.compilation import tuned_jit


class Kept(NamedTuple):
    """A slice of the tokens that can be hashed, as `jit` needs."""

    start: int | None
    stop: int | None

    def of(self, x: Tokens) -> Tokens:
        return x[:, self.start : self.stop]


EVERY_TOKEN, FIRST_TOKEN, LAST_TOKEN = Kept(None, None), Kept(0, 1), Kept(-1, None)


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

    def __call__(self, x: Tokens, kept: Kept = EVERY_TOKEN) -> Tokens:
        """The `kept` tokens' output. The others are attended to, and cost nothing more."""
        normed = self.attention_norm(x)
        x = kept.of(x) + self.attention(kept.of(normed), self.attention.memory(normed))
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


class Encoder(struct.PyTreeNode):
    """Encoder layers and a closing norm. The last layer works out only the tokens that are `kept`."""

    layers: list[EncoderLayer]
    norm: LayerNorm

    def __call__(self, x: Tokens, kept: Kept = EVERY_TOKEN) -> Tokens:
        for layer in self.layers[:-1]:
            x = apply_layer(layer, x)
        if kept == EVERY_TOKEN:  # The last layer is then like the others, and shares their compilation.
            return _apply_norm(self.norm, apply_layer(self.layers[-1], x))
        return _close(self.layers[-1], self.norm, x, kept)


apply_layer = tuned_jit(EncoderLayer.__call__)
_apply_norm = tuned_jit(LayerNorm.__call__)


@functools.partial(tuned_jit, static_argnames="kept")
def _close(layer: EncoderLayer, norm: LayerNorm, x: Tokens, kept: Kept) -> Tokens:
    return norm(layer(x, kept))
