"""Multi-head attention with pretrained weights."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float

from lgss_jax.features.encoders.checkpoint import Tensors
from lgss_jax.features.encoders.layers import Linear, Tokens, precision_for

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
        queries = self._split(self.query(x)) * memory.keys.shape[-1] ** -0.5
        blocks = [queries]
        if queries.shape[2] == _CPU_QUERY_BLOCK + 1:
            # XLA's fused CPU kernel is up to three times slower for the 257 queries of a ViT than for 256.
            blocks = list(jnp.split(queries, [1], axis=2))
        mixed = jnp.concatenate([self._mix(block, memory, visible) for block in blocks], axis=2)
        return self.output(mixed.swapaxes(1, 2).reshape(x.shape))

    def _split(self, x: Tokens) -> Heads:
        return x.reshape(*x.shape[:2], self.heads, -1).swapaxes(1, 2)

    def _mix(self, queries: Heads, memory: Memory, visible: Bool[Array, " key"] | None) -> Heads:
        """With `jax.nn.dot_product_attention` here, a whole DINOv2 layer takes up to 30% longer on a CPU.

        That normalises every weight, where this normalises the result.
        """
        precision = precision_for(self.query.weight)
        scores = jnp.einsum("bhqd,bhkd->bhqk", queries, memory.keys, precision=precision)
        if visible is not None:
            scores = jnp.where(visible, scores, -jnp.inf)
        weights = jnp.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed = jnp.einsum("bhqk,bhkd->bhqd", weights, memory.values, precision=precision)
        return mixed / weights.sum(axis=-1, keepdims=True)
