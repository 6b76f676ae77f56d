"""One-layer checkpoints with random weights, in Hugging Face's layout."""

import json

import numpy as np
import tokenizers
from safetensors.numpy import save_file

WIDTH = 32


def write_toy_checkpoints(folder, seed=0):
    random = np.random.default_rng(seed)

    def tensor(*shape):
        return (random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    def layers(prefix, linear=(), norms=()):
        weights = {f"{prefix}{name}.weight": tensor(WIDTH, WIDTH) for name in linear}
        weights |= {f"{prefix}{name}.weight": np.ones(WIDTH, np.float32) for name in norms}
        return weights | {f"{prefix}{name}.bias": np.zeros(WIDTH, np.float32) for name in (*linear, *norms)}

    mlp = ["mlp.fc1", "mlp.fc2"]
    attention = [
        f"attention.{name}"
        for name in ("attention.query", "attention.key", "attention.value", "output.dense")
    ]
    dinov2 = {
        **layers("encoder.layer.0.", attention + mlp, ["norm1", "norm2"]),
        **layers("", norms=["layernorm"]),
        **{f"encoder.layer.0.layer_scale{n}.lambda1": np.ones(WIDTH, np.float32) for n in (1, 2)},
        "embeddings.cls_token": tensor(1, 1, WIDTH),
        "embeddings.position_embeddings": tensor(1, 10, WIDTH),
        "embeddings.patch_embeddings.projection.weight": tensor(WIDTH, 3, 56, 56),
    }
    block = (
        [f"self_attn.{name}_proj" for name in ("q", "k", "v", "out")] + mlp,
        ["layer_norm1", "layer_norm2"],
    )
    siglip = {
        **layers("vision_model.encoder.layers.0.", *block),
        **layers("text_model.encoder.layers.0.", *block),
        **layers(
            "vision_model.",
            ["head.attention.out_proj", "head.mlp.fc1", "head.mlp.fc2"],
            ["post_layernorm", "head.layernorm"],
        ),
        **layers("text_model.", ["head"], ["final_layer_norm"]),
        "vision_model.head.probe": tensor(1, 1, WIDTH),
        "vision_model.head.attention.in_proj_weight": tensor(3 * WIDTH, WIDTH),
        "vision_model.head.attention.in_proj_bias": np.zeros(3 * WIDTH, np.float32),
        "vision_model.embeddings.patch_embedding.weight": tensor(WIDTH, 3, 56, 56),
        "vision_model.embeddings.position_embedding.weight": tensor(16, WIDTH),
        "text_model.embeddings.position_embedding.weight": tensor(8, WIDTH),
        "text_model.embeddings.token_embedding.weight": tensor(4, WIDTH),
    }
    heads = {"num_attention_heads": 2}
    sizes = {"hidden_size": WIDTH, "patch_size": 56, "hidden_act": "gelu", "layer_norm_eps": 1e-6}
    for role, weights, config in (
        ("place", dinov2, {"model_type": "dinov2", **heads, **sizes}),
        ("search", siglip, {"model_type": "siglip", "vision_config": heads, "text_config": heads}),
    ):
        (folder / role).mkdir(parents=True)
        save_file(weights, folder / role / "model.safetensors")
        (folder / role / "config.json").write_text(json.dumps(config))
    tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 2}, "?")).save(
        str(folder / "search/tokenizer.json")
    )
    return {role: str(folder / role) for role in ("place", "search")}
