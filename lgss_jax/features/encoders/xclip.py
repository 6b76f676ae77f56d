"""X-CLIP: one vector for a few frames, which attend to each other."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Array, Float, UInt8
from PIL import Image

from lgss_jax.features.encoders.batching import IMAGENET, Batched, centre_crop, normalised
from lgss_jax.features.encoders.checkpoint import CLIP_LAYER, Checkpoint, attention_names
from lgss_jax.features.encoders.transformer import (
    Tokens,
    Transformer,
    dense,
    layer_norm,
    patch_tokens,
    with_class_token,
)

_LAYER = {
    **CLIP_LAYER,
    **attention_names("message", "message_attn"),
    "message_fc": "message_fc",
    "message_norm": "message_ln",
}
_FRAME_PARTS = {
    "patches": "embeddings.patch_embedding",
    "class": "embeddings.class_embedding",
    "positions": "embeddings.position_embedding.weight",
    "first_norm": "pre_layernorm",
    "last_norm": "post_layernorm",
}


class XClip:
    def __init__(self, checkpoint: Checkpoint) -> None:
        config = checkpoint.config["vision_config"]
        self._size, frames = config["image_size"], config["num_frames"]
        params = checkpoint.parts("vision_model.", _FRAME_PARTS) | {
            "layers": checkpoint.layers("vision_model.encoder.layers", _LAYER),
            "projection": checkpoint.part("visual_projection"),
            "times": checkpoint.tensor("mit.position_embedding"),
            "time_layers": checkpoint.layers("mit.encoder.layers", CLIP_LAYER),
        }
        in_frames, over_time = (
            Transformer(config[heads], config["hidden_act"], config["layer_norm_eps"])
            for heads in ("num_attention_heads", "mit_num_attention_heads")
        )

        def messages(layer: Any, x: Tokens) -> Tokens:
            sent = dense(layer["message_fc"], x[:, 0]).reshape(-1, frames, x.shape[-1])
            exchange = functools.partial(in_frames.self_attention, layer["message"])
            return in_frames.residual(layer["message_norm"], sent, exchange).reshape(len(x), 1, -1)

        def forward(
            params: Any, pixels: UInt8[Array, "batch frame size size 3"]
        ) -> Float[Array, "batch width"]:
            x = patch_tokens(params["patches"], normalised(pixels.reshape(-1, *pixels.shape[2:]), *IMAGENET))
            x = layer_norm(
                params["first_norm"],
                with_class_token(params["class"], x) + params["positions"],
                in_frames.epsilon,
            )
            x = in_frames.run(params["layers"], x, extra_tokens=messages)[:, 0]
            x = dense(params["projection"], layer_norm(params["last_norm"], x, in_frames.epsilon))
            x = x.reshape(len(pixels), frames, -1)
            return (x + over_time.run(params["time_layers"], x + params["times"])).mean(axis=1)

        self.embed_pixels = Batched(forward, params, 2)

    def embed(self, clips: Sequence[Sequence[Image.Image]]) -> Float[np.ndarray, "clip width"]:
        crop = functools.partial(
            centre_crop, short_side=self._size, size=self._size, resample=Image.Resampling.BILINEAR
        )
        return self.embed_pixels([np.stack([crop(frame) for frame in clip]) for clip in clips])
