"""X-CLIP: one vector for a few frames, which attend to each other."""

from collections.abc import Sequence
from typing import Self

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, UInt8
from PIL import Image

from lgss_jax.features.encoders.attention import Attention
from lgss_jax.features.encoders.batching import Batched, fastest_dtype
from lgss_jax.features.encoders.checkpoint import Checkpoint, Tensors
from lgss_jax.features.encoders.layers import (
    LayerNorm,
    Linear,
    PatchEmbedding,
    Tokens,
    Weight,
    with_class_token,
)
from lgss_jax.features.encoders.pixels import IMAGENET, centre_crop
from lgss_jax.features.encoders.transformer import FIRST_TOKEN, EncoderLayer, Kept, Settings
from lgss_jax.support.compilation import tuned_jit

_ALL_BUT_MESSAGE = Kept(0, -1)

Clips = UInt8[Array, "clip frame size size 3"]


class _FrameLayer(struct.PyTreeNode):
    """An encoder layer in which each frame also sees a message, made from all of its clip's class tokens."""

    message: Linear
    message_norm: LayerNorm
    message_attention: Attention
    own: EncoderLayer
    frames: int = struct.field(pytree_node=False)

    @classmethod
    def read(cls, tensors: Tensors, settings: Settings, frames: int) -> Self:
        return cls(
            Linear.read(tensors / "message_fc"),
            LayerNorm.read(tensors / "message_ln", settings.epsilon),
            Attention.read(tensors / "message_attn", settings.heads),
            EncoderLayer.read_clip(tensors, settings),
            frames,
        )

    def __call__(self, x: Tokens, kept: Kept = _ALL_BUT_MESSAGE) -> Tokens:
        messages = self.message(x[:, 0]).reshape(-1, self.frames, x.shape[-1])
        normed = self.message_norm(messages)
        messages += self.message_attention(normed, self.message_attention.memory(normed))
        return self.own(jnp.concatenate([x, messages.reshape(len(x), 1, -1)], axis=1), kept)


_apply_frame_layer = tuned_jit(_FrameLayer.__call__)


class _Network(struct.PyTreeNode):
    patches: PatchEmbedding
    class_token: Weight
    positions: Weight
    first_norm: LayerNorm
    layers: list[_FrameLayer]
    last_norm: LayerNorm
    projection: Linear
    times: Weight
    time_layers: list[EncoderLayer]

    @classmethod
    def read(cls, tensors: Tensors) -> Self:
        config, vision = tensors.checkpoint.config["vision_config"], tensors / "vision_model"
        in_frames = Settings(config["num_attention_heads"], config["hidden_act"], config["layer_norm_eps"])
        over_time = in_frames._replace(heads=config["mit_num_attention_heads"])
        layers = (vision / "encoder.layers").numbered()
        time_layers = (tensors / "mit.encoder.layers").numbered()
        frames = config["num_frames"]
        return cls(
            patches=PatchEmbedding.read(vision / "embeddings.patch_embedding"),
            class_token=vision["embeddings.class_embedding"],
            positions=vision["embeddings.position_embedding.weight"],
            first_norm=LayerNorm.read(vision / "pre_layernorm", in_frames.epsilon),
            layers=[_FrameLayer.read(layer, in_frames, frames) for layer in layers],
            last_norm=LayerNorm.read(vision / "post_layernorm", in_frames.epsilon),
            projection=Linear.read(tensors / "visual_projection"),
            times=tensors["mit.position_embedding"],
            time_layers=[EncoderLayer.read_clip(layer, over_time) for layer in time_layers],
        )

    def __call__(self, pixels: Clips) -> Float[Array, "clip width"]:
        x = self._tokens(pixels)
        for layer in self.layers[:-1]:
            x = _apply_frame_layer(layer, x)
        return self._pool(x)

    @tuned_jit
    def _tokens(self, pixels: Clips) -> Tokens:
        x = self.patches(IMAGENET(pixels.reshape(-1, *pixels.shape[2:])))
        return self.first_norm(with_class_token(self.class_token, x) + self.positions)

    @tuned_jit
    def _pool(self, x: Tokens) -> Float[Array, "clip width"]:
        last = self.layers[-1]
        of_frames = self.projection(self.last_norm(last(x, FIRST_TOKEN)))
        of_frames = of_frames.reshape(-1, last.frames, of_frames.shape[-1])
        related = of_frames + self.times
        for layer in self.time_layers:
            related = layer(related)
        return (of_frames + related).mean(axis=1)


class XClip:
    """Each clip has as many frames as the checkpoint was trained with."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._size = checkpoint.config["vision_config"]["image_size"]
        network = _Network.read(checkpoint.tensors(fastest_dtype(checkpoint)))
        self.embed_pixels = Batched(network, cpu_size=2, accelerator_size=16)

    def embed(self, clips: Sequence[Sequence[Image.Image]]) -> Float[np.ndarray, "clip width"]:
        return self.embed_pixels([np.stack([self._crop(frame) for frame in clip]) for clip in clips])

    def _crop(self, frame: Image.Image) -> UInt8[np.ndarray, "size size 3"]:
        return centre_crop(frame, self._size, self._size, Image.Resampling.BILINEAR)
