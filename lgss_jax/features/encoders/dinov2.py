"""DINOv2: a picture's class token."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Array, Float, UInt8
from PIL import Image

from lgss_jax.features.encoders.batching import IMAGENET, Batched, centre_crop, normalised
from lgss_jax.features.encoders.checkpoint import Checkpoint, attention_names
from lgss_jax.features.encoders.transformer import Transformer, layer_norm, patch_tokens, with_class_token

SIZE = 224
_PROJECTIONS = {"q": "attention.query", "k": "attention.key", "v": "attention.value", "out": "output.dense"}
_LAYER = {
    **attention_names("attention", "attention", _PROJECTIONS),
    **{"norm1": "norm1", "norm2": "norm2", "fc1": "mlp.fc1", "fc2": "mlp.fc2"},
    **{"scale1": "layer_scale1.lambda1", "scale2": "layer_scale2.lambda1"},
}


def _bicubic(source: int, target: int) -> Float[np.ndarray, "target source"]:
    """PyTorch's cubic kernel (a = -0.75), which neither JAX's nor Pillow's is."""
    position = (np.arange(target)[:, None] + 0.5) * source / target - 0.5
    taps = np.floor(position).astype(int) + np.arange(-1, 3)
    x = np.abs(position - taps)
    weights = np.where(x <= 1, (1.25 * x - 2.25) * x * x + 1, -0.75 * (((x - 5) * x + 8) * x - 4))
    return (weights[..., None] * np.eye(source)[taps.clip(0, source - 1)]).sum(axis=1).astype(np.float32)


class Dinov2:
    def __init__(self, checkpoint: Checkpoint) -> None:
        config = checkpoint.config
        names = {
            "patches": "patch_embeddings.projection",
            "class": "cls_token",
            "positions": "position_embeddings",
        }
        params = checkpoint.parts("embeddings.", names)
        params |= {"layers": checkpoint.layers("encoder.layer", _LAYER), "norm": checkpoint.part("layernorm")}
        first, grid = np.split(params["positions"][0], [1])
        side = round(len(grid) ** 0.5)
        shrink = _bicubic(side, SIZE // config["patch_size"])
        params["positions"] = np.concatenate([first, np.kron(shrink, shrink) @ grid])
        stack = Transformer(config["num_attention_heads"], config["hidden_act"], config["layer_norm_eps"])

        def forward(params: Any, pixels: UInt8[Array, "batch 224 224 3"]) -> Float[Array, "batch width"]:
            tokens = with_class_token(
                params["class"], patch_tokens(params["patches"], normalised(pixels, *IMAGENET))
            )
            return layer_norm(
                params["norm"], stack.run(params["layers"], tokens + params["positions"])[:, 0], stack.epsilon
            )

        self.width: int = config["hidden_size"]
        self.embed_pixels = Batched(forward, params, 4)

    def embed(self, pictures: Sequence[Image.Image]) -> Float[np.ndarray, "picture width"]:
        return self.embed_pixels([centre_crop(p, 256, SIZE, Image.Resampling.BICUBIC) for p in pictures])
