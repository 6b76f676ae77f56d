"""SigLIP and SigLIP 2: pictures and sentences in one space. Each tower is loaded only when it is used."""

import functools
import string
from collections.abc import Sequence
from typing import Self

import jax.numpy as jnp
import numpy as np
import tokenizers
from flax import struct
from jaxtyping import Array, Float, Int
from PIL import Image

from lgss_jax.features.encoders.attention import Attention
from lgss_jax.features.encoders.batching import Batched, fastest_dtype
from lgss_jax.features.encoders.checkpoint import Checkpoint, Tensors
from lgss_jax.features.encoders.hub import read_tokenizer
from lgss_jax.features.encoders.layers import FeedForward, LayerNorm, Linear, PatchEmbedding, Tokens, Weight
from lgss_jax.features.encoders.pixels import SYMMETRIC, Pixels
from lgss_jax.features.encoders.transformer import LAST_TOKEN, Encoder, EncoderLayer, Settings
from lgss_jax.support.compilation import tuned_jit

_END_TOKEN = 1  # In both vocabularies.
_GEMMA_PADDING = 0  # SigLIP 2 has Gemma's tokenizer.


def _settings(checkpoint: Checkpoint, tower: str) -> Settings:
    """Checkpoints leave out the values that are transformers' defaults."""
    config = checkpoint.config.get(f"{tower}_config", {})
    return Settings(
        config.get("num_attention_heads", 12),
        config.get("hidden_act", "gelu_pytorch_tanh"),
        config.get("layer_norm_eps", 1e-6),
    )


def _read_encoder(tensors: Tensors, norm: str, settings: Settings) -> Encoder:
    layers = [EncoderLayer.read_clip(layer, settings) for layer in (tensors / "encoder.layers").numbered()]
    return Encoder(layers, LayerNorm.read(tensors / norm, settings.epsilon))


class _AttentionPool(struct.PyTreeNode):
    probe: Weight
    attention: Attention
    norm: LayerNorm
    feed_forward: FeedForward

    @classmethod
    def read(cls, tensors: Tensors, settings: Settings) -> Self:
        weights = np.split(tensors.matrix("attention.in_proj_weight"), 3)
        query, key, value = map(Linear, weights, np.split(tensors["attention.in_proj_bias"], 3))
        return cls(
            tensors["probe"],
            Attention(query, key, value, Linear.read(tensors / "attention.out_proj"), settings.heads),
            LayerNorm.read(tensors / "layernorm", settings.epsilon),
            FeedForward.read(tensors / "mlp", settings.activation),
        )

    @tuned_jit
    def __call__(self, x: Tokens) -> Float[Array, "batch width"]:
        probes = jnp.broadcast_to(self.probe, (len(x), 1, x.shape[-1]))
        pooled = self.attention(probes, self.attention.memory(x))
        return (pooled + self.feed_forward(self.norm(pooled)))[:, 0]


class _VisionTower(struct.PyTreeNode):
    patches: PatchEmbedding
    positions: Weight
    encoder: Encoder
    pool: _AttentionPool

    @classmethod
    def read(cls, tensors: Tensors, settings: Settings) -> Self:
        return cls(
            PatchEmbedding.read(tensors / "embeddings.patch_embedding"),
            tensors["embeddings.position_embedding.weight"],
            _read_encoder(tensors, "post_layernorm", settings),
            _AttentionPool.read(tensors / "head", settings),
        )

    def __call__(self, pixels: Pixels) -> Float[Array, "batch width"]:
        return self.pool(self.encoder(self._tokens(pixels)))

    @tuned_jit
    def _tokens(self, pixels: Pixels) -> Tokens:
        return self.patches(SYMMETRIC(pixels)) + self.positions


class _TextTower(struct.PyTreeNode):
    """Takes tokens' embeddings: their table is large, and stays off the device."""

    positions: Weight
    encoder: Encoder
    head: Linear

    @classmethod
    def read(cls, tensors: Tensors, settings: Settings) -> Self:
        return cls(
            tensors["embeddings.position_embedding.weight"],
            _read_encoder(tensors, "final_layer_norm", settings),
            Linear.read(tensors / "head"),
        )

    def __call__(self, embeddings: Tokens) -> Float[Array, "batch width"]:
        return self._project(self.encoder(self._placed(embeddings), LAST_TOKEN))

    @tuned_jit
    def _placed(self, embeddings: Tokens) -> Tokens:
        return embeddings + self.positions

    @tuned_jit
    def _project(self, last: Tokens) -> Float[Array, "batch width"]:
        return self.head(last[:, 0])


class Siglip:
    """The vectors are not scaled to unit length."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._text_tensors = checkpoint.tensors() / "text_model"  # One sentence gains nothing from bfloat16.

    @functools.cached_property
    def embed_pixels(self) -> Batched:
        tensors = self._checkpoint.tensors(fastest_dtype(self._checkpoint)) / "vision_model"
        return Batched(_VisionTower.read(tensors, _settings(self._checkpoint, "vision")), cpu_size=4)

    def embed(self, pictures: Sequence[Image.Image]) -> Float[np.ndarray, "picture width"]:
        size = self._checkpoint.config.get("vision_config", {}).get("image_size", 224)
        # SigLIP 2 was trained with bilinear resizing, which is version 2 of the input.
        is_bicubic = self._checkpoint.input_version == 1
        resample = Image.Resampling.BICUBIC if is_bicubic else Image.Resampling.BILINEAR
        return self.embed_pixels([np.asarray(picture.resize((size, size), resample)) for picture in pictures])

    @functools.cached_property
    def _text_tower(self) -> Batched:
        tower = _TextTower.read(self._text_tensors, _settings(self._checkpoint, "text"))
        return Batched(tower, cpu_size=1, accelerator_size=1)

    def _token_embeddings(self, sentence: str) -> Float[np.ndarray, "token width"]:
        return self._text_tensors.rows("embeddings.token_embedding.weight", self.tokens(sentence).tolist())

    @functools.cached_property
    def _tokenizer(self) -> tokenizers.Tokenizer:
        return read_tokenizer(self._checkpoint.files)

    def tokens(self, sentence: str) -> Int[np.ndarray, " token"]:
        """The sentence as in training: in lower case, closed by the end token and padded to full length."""
        length = len(self._text_tensors["embeddings.position_embedding.weight"])
        sentence = sentence.lower()
        if self._tokenizer.token_to_id("<eos>") is None:
            # The first SigLIP saw no punctuation, and pads with its end token.
            sentence = sentence.translate(str.maketrans("", "", string.punctuation))
            padding = _END_TOKEN
        else:
            padding = _GEMMA_PADDING
        words = self._tokenizer.encode(" ".join(sentence.split()), add_special_tokens=False).ids
        tokens = [*words[: length - 1], _END_TOKEN]
        return np.pad(tokens, (0, length - len(tokens)), constant_values=padding)

    def embed_text(self, sentences: Sequence[str]) -> Float[np.ndarray, "sentence width"]:
        return self._text_tower([self._token_embeddings(sentence) for sentence in sentences])
