"""The one transformer behind every pretrained encoder."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

Tokens = Float[Array, "batch token width"]
Heads = Float[Array, "batch head token depth"]

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": lambda x: 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5)),
    "gelu_pytorch_tanh": nn.gelu,
    "quick_gelu": lambda x: x * nn.sigmoid(1.702 * x),
    "relu": nn.relu,
}


def dense(params: Any, x: Float[Array, "*batch width"]) -> Float[Array, "*batch unit"]:
    """A linear layer as one matrix product. The kernel is [unit, width], as checkpoints store it."""
    flat = jnp.einsum("rw,uw->ru", x.reshape(-1, x.shape[-1]), params["weight"])
    return (flat + params.get("bias", 0.0)).reshape(*x.shape[:-1], -1)


def layer_norm(params: Any, x: Float[Array, "*batch width"], epsilon: float) -> Float[Array, "*batch width"]:
    variables = {"params": {"scale": params["weight"], "bias": params["bias"]}}
    return nn.LayerNorm(epsilon, use_fast_variance=False, parent=None).apply(variables, x)  # type: ignore[return-value]


def project(params: Any, x: Tokens, heads: int) -> Heads:
    return dense(params, x).reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def attend(
    params: Any, x: Tokens, keys: Heads, values: Heads, mask: Bool[Array, "..."] | None = None
) -> Tokens:
    queries = project(params["q"], x, keys.shape[1]) * keys.shape[-1] ** -0.5
    scores = jnp.einsum("bhqd,bhkd->bhqk", queries, keys)
    scores = scores if mask is None else jnp.where(mask, scores, -1e30)
    weights = jnp.exp(scores - scores.max(axis=-1, keepdims=True))
    mixed = jnp.einsum("bhqk,bhkd->bhqd", weights, values) / weights.sum(axis=-1, keepdims=True)
    return dense(params["out"], mixed.swapaxes(1, 2).reshape(x.shape))


class Transformer(nn.Module):
    """A stack of pretrained layers, scanned, so that it compiles as one.

    Its parameters have a leading layer axis: "attention", "fc1" and "fc2", each part with its norm,
    and optionally "cross" for attention to a memory and "scale1" and "scale2" for layer scale.
    """

    heads: int
    activation: str
    epsilon: float = 1e-5
    norm_first: bool = True

    def __call__(self, x: Tokens, **options: Any) -> Tokens:
        """`options` are those of `layer`."""
        layer: Any = functools.partial(self.layer, **options)
        return jax.lax.scan(lambda x, params: (layer(params, x), None), x, self.variables["params"])[0]

    @nn.nowrap
    def keys_and_values(self, params: Any, x: Tokens, position: Array | float = 0.0) -> tuple[Heads, Heads]:
        return project(params["k"], x + position, self.heads), project(params["v"], x, self.heads)

    @nn.nowrap
    def residual(self, norm: Any, x: Tokens, change: Callable[[Tokens], Tokens], scale: Any = 1.0) -> Tokens:
        if self.norm_first:
            return x + scale * change(layer_norm(norm, x, self.epsilon))
        return layer_norm(norm, x + change(x), self.epsilon)

    @nn.nowrap
    def self_attention(self, params: Any, x: Tokens, position: Array | float = 0.0) -> Tokens:
        return attend(params, x + position, *self.keys_and_values(params, x, position))

    @nn.nowrap
    def feed_forward(self, params: Any, x: Tokens) -> Tokens:
        return dense(params["fc2"], ACTIVATIONS[self.activation](dense(params["fc1"], x)))

    @nn.nowrap
    def layer(
        self,
        params: Any,
        x: Tokens,
        position: Array | float = 0.0,
        memory: Callable[[Any], tuple[Heads, Heads]] | None = None,
        attention: Callable[[Any, Tokens], Tokens] | None = None,
        extra_tokens: Callable[[Any, Tokens], Tokens] | None = None,
    ) -> Tokens:
        """One layer.

        Args:
          position: Added to queries and keys.
          memory: Gives the keys and values to cross-attend to.
          attention: Replaces plain self-attention, as a decoder with a cache must.
          extra_tokens: Gives tokens that join this layer's attention and are then dropped.
        """
        count = x.shape[1]
        if extra_tokens:
            x = jnp.concatenate([x, extra_tokens(params, x)], axis=1)
        attention = attention or functools.partial(self.self_attention, position=position)
        x = self.residual(
            params["norm1"], x, functools.partial(attention, params["attention"]), params.get("scale1", 1.0)
        )
        x = x[:, :count]
        if memory:
            cross = params["cross"]
            x = self.residual(params["cross_norm"], x, lambda x: attend(cross, x + position, *memory(cross)))
        return self.residual(
            params["norm2"], x, functools.partial(self.feed_forward, params), params.get("scale2", 1.0)
        )

    @nn.nowrap
    def run(self, params: Any, x: Tokens, **options: Any) -> Tokens:
        return self.apply({"params": params}, x, **options)  # type: ignore[return-value]


def patch_tokens(params: Any, pixels: Float[Array, "batch height width 3"]) -> Tokens:
    units, _, size, _ = params["weight"].shape
    count, height, width, _ = pixels.shape
    grid = pixels.reshape(count, height // size, size, width // size, size, 3).transpose(0, 1, 3, 5, 2, 4)
    return dense(
        {**params, "weight": params["weight"].reshape(units, -1)}, grid.reshape(count, -1, 3 * size * size)
    )


def with_class_token(token: Float[Array, "*one width"], x: Tokens) -> Tokens:
    return jnp.concatenate([jnp.broadcast_to(token.ravel(), (len(x), 1, x.shape[-1])), x], axis=1)
