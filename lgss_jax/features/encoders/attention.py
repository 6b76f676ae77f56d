"""Multi-head attention with pretrained weights."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float

from lgss_jax.features.encoders.checkpoint import Tensors
from lgss_jax.features.encoders.layers import Linear, Tokens, product

Heads = Float[Array, "batch head token depth"]

_USUAL_NAMES = ("q_proj", "k_proj", "v_proj", "out_proj")
_CPU_QUERY_BLOCK = 256


class Memory(NamedTuple):
    """What queries attend to."""

    keys: Heads
    values: Heads


class Attention(struct.PyTreeNode):
    query: Linear
    key: Linear
    value: Linear
    output: Linear
    heads: int = struct.field(pytree_node=False)

    @classmethod
    def read(cls, tensors: Tensors, heads: int, names: tuple[str, str, str, str] = _USUAL_NAMES) -> Self:
        query, key, value, output = (Linear.read(tensors / name) for name in names)
        return cls(query, key, value, output, heads)

    def memory(self, x: Tokens, position: Tokens | None = None) -> Memory:
        """The keys and values of `x`. `position` is added for the keys alone."""
        placed = x if position is None else x + position
        return Memory(self._split(self.key(placed)), self._split(self.value(x)))

    def __call__(self, x: Tokens, memory: Memory, visible: Bool[Array, " key"] | None = None) -> Tokens:
        queries = self.query(x) * memory.keys.shape[-1] ** -0.5
        mixed = _attend(self._split(queries), memory, visible)
        return self.output(mixed.swapaxes(1, 2).reshape(x.shape))

    def _split(self, x: Tokens) -> Heads:
        x = x.astype(self.query.weight.dtype)
        return x.reshape(*x.shape[:2], self.heads, -1).swapaxes(1, 2)


def _attend(queries: Heads, memory: Memory, visible: Bool[Array, " key"] | None) -> Heads:
    """Scaled queries' mix of the values.

    On a CPU this takes under half the time of `jax.nn.dot_product_attention`, which normalises all the
    weights instead of the result, and rounds that result to bfloat16.
    """
    if queries.shape[2] == _CPU_QUERY_BLOCK + 1:
        # XLA's fused CPU kernel takes twice as long for the 257 queries of a ViT as for 256.
        first, rest = jnp.split(queries, [1], axis=2)
        return jnp.concatenate([_attend(first, memory, visible), _attend(rest, memory, visible)], axis=2)
    scores = product("bhqd,bhkd->bhqk", queries, memory.keys)
    if visible is not None:
        scores = jnp.where(visible, scores, -jnp.inf)
    weights = jnp.exp(scores - scores.max(axis=-1, keepdims=True))
    return product("bhqk,bhkd->bhqd", weights, memory.values) / weights.sum(axis=-1, keepdims=True)
