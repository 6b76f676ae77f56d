"""SigLIP: pictures and sentences in one space. Each tower is loaded only when it is used."""

import functools
import string
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
import tokenizers
from jaxtyping import Array, Float, UInt8
from PIL import Image

from lgss_jax.features.encoders.batching import Batched, normalised
from lgss_jax.features.encoders.checkpoint import CLIP_LAYER, Checkpoint
from lgss_jax.features.encoders.transformer import Transformer, attend, dense, layer_norm, patch_tokens

_HEAD = {
    "probe": "probe",
    "attention/out": "attention.out_proj",
    "norm": "layernorm",
    "fc1": "mlp.fc1",
    "fc2": "mlp.fc2",
}
_END_TOKEN = 1


class Siglip:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._size = checkpoint.config["vision_config"].get("image_size", 224)

    def _tower(self, name: str, parts: dict[str, str]) -> tuple[Transformer, dict[str, Any]]:
        heads = self._checkpoint.config[f"{name}_config"].get("num_attention_heads", 12)
        params = self._checkpoint.parts(
            f"{name}_model.", {"positions": "embeddings.position_embedding.weight", **parts}
        )
        params["layers"] = self._checkpoint.layers(f"{name}_model.encoder.layers", CLIP_LAYER)
        return Transformer(heads, "gelu_pytorch_tanh", 1e-6), params

    @functools.cached_property
    def embed_pixels(self) -> Batched:
        stack, params = self._tower(
            "vision", {"patches": "embeddings.patch_embedding", "norm": "post_layernorm"}
        )
        params["head"] = self._checkpoint.parts("vision_model.head.", _HEAD)
        for kind in ("weight", "bias"):
            joined = self._checkpoint.tensor(f"vision_model.head.attention.in_proj_{kind}")
            for name, array in zip("qkv", np.split(joined, 3), strict=True):
                params["head"]["attention"].setdefault(name, {})[kind] = array

        def forward(params: Any, pixels: UInt8[Array, "batch size size 3"]) -> Float[Array, "batch width"]:
            x = patch_tokens(params["patches"], normalised(pixels, [0.5], [0.5])) + params["positions"]
            x, head = (
                layer_norm(params["norm"], stack.run(params["layers"], x), stack.epsilon),
                params["head"],
            )
            probe = jnp.broadcast_to(head["probe"], (len(x), 1, x.shape[-1]))
            pooled = attend(head["attention"], probe, *stack.keys_and_values(head["attention"], x))
            return stack.residual(head["norm"], pooled, functools.partial(stack.feed_forward, head))[:, 0]

        return Batched(forward, params, 4)

    def embed(self, pictures: Sequence[Image.Image]) -> Float[np.ndarray, "picture width"]:
        size = (self._size, self._size)
        return self.embed_pixels([np.asarray(p.resize(size, Image.Resampling.BICUBIC)) for p in pictures])

    @functools.cached_property
    def _text(self) -> tuple[Any, np.ndarray, int, Batched]:
        stack, params = self._tower("text", {"norm": "final_layer_norm", "head": "head"})

        def forward(params: Any, words: Float[Array, "batch token width"]) -> Float[Array, "batch width"]:
            last = stack.run(params["layers"], words + params["positions"])[:, -1]
            return dense(params["head"], layer_norm(params["norm"], last, stack.epsilon))

        tokenizer = tokenizers.Tokenizer.from_file(str(self._checkpoint.file("tokenizer.json")))
        table = self._checkpoint.tensor("text_model.embeddings.token_embedding.weight")
        return tokenizer, table, len(params["positions"]), Batched(forward, params, 1)

    def embed_text(self, sentences: Sequence[str]) -> Float[np.ndarray, "sentence width"]:
        tokenizer, table, length, network = self._text
        tokens = np.full((len(sentences), length), _END_TOKEN)
        for row, sentence in zip(tokens, sentences, strict=True):
            plain = " ".join(sentence.lower().translate(str.maketrans("", "", string.punctuation)).split())
            ids = tokenizer.encode(plain, add_special_tokens=False).ids[: length - 1]
            row[: len(ids)] = ids
        return network(table[tokens])
