"""The small layers of the pretrained networks. Activations are float32 between them."""

from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from lgss_jax.errors import InputError
from lgss_jax.features.encoders.checkpoint import Tensors

Weight = Float[np.ndarray | Array, "..."]
"""A NumPy array when it is read, and a JAX one once it is on the device."""
Tokens = Float[Array, "batch token width"]
Activation = Callable[[Array], Array]


def gelu(x: Array) -> Array:
    """Exact. `jax.nn.gelu` goes through erfc, which XLA computes more slowly on a CPU."""
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


def quick_gelu(x: Array) -> Array:
    return x * jax.nn.sigmoid(1.702 * x)


_ACTIVATIONS: dict[str, Activation] = {
    "gelu": gelu,
    "gelu_pytorch_tanh": jax.nn.gelu,
    "gelu_new": jax.nn.gelu,
    "quick_gelu": quick_gelu,
    "relu": jax.nn.relu,
    "silu": jax.nn.silu,
}


def activation_named(name: str) -> Activation:
    if name not in _ACTIVATIONS:
        raise InputError(f"the checkpoint's activation is '{name}'; {', '.join(_ACTIVATIONS)} are supported")
    return _ACTIVATIONS[name]


def precision_for(weight: Weight) -> str:
    """Accelerators round float32 inputs to fewer bits unless they are told not to."""
    return "highest" if weight.dtype == jnp.float32 else "default"


class Linear(struct.PyTreeNode):
    """`weight` is [unit, width], as checkpoints store it."""

    weight: Weight
    bias: Weight | None = None

    @classmethod
    def read(cls, tensors: Tensors) -> Self:
        """Also reads a convolution that sees each patch once, as a layer on flattened patches."""
        weight = tensors.matrix("weight")
        # On the device at once, so that the next tensor is read into the same memory.
        return cls(jax.device_put(weight.reshape(len(weight), -1)), tensors.get("bias"))

    def __call__(self, x: Float[Array, "*batch width"]) -> Float[Array, "*batch unit"]:
        """Multiplies in the weight's type, into float32: XLA gains nothing from a bfloat16 result."""
        rows = x.reshape(-1, x.shape[-1]).astype(self.weight.dtype)
        rows = jnp.inner(
            rows, self.weight, precision=precision_for(self.weight), preferred_element_type=jnp.float32
        )
        if self.bias is not None:
            rows += self.bias
        return rows.reshape(*x.shape[:-1], -1)


class LayerNorm(struct.PyTreeNode):
    scale: Weight
    bias: Weight
    epsilon: float = struct.field(pytree_node=False)

    @classmethod
    def read(cls, tensors: Tensors, epsilon: float) -> Self:
        return cls(tensors["weight"], tensors["bias"], epsilon)

    def __call__(self, x: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
        centred = x - x.mean(axis=-1, keepdims=True)
        variance = jnp.square(centred).mean(axis=-1, keepdims=True)
        return centred * jax.lax.rsqrt(variance + self.epsilon) * self.scale + self.bias


class FeedForward(struct.PyTreeNode):
    expand: Linear
    contract: Linear
    activation: Activation = struct.field(pytree_node=False)

    @classmethod
    def read(cls, tensors: Tensors, activation: str) -> Self:
        return cls(Linear.read(tensors / "fc1"), Linear.read(tensors / "fc2"), activation_named(activation))

    def __call__(self, x: Tokens) -> Tokens:
        return self.contract(self.activation(self.expand(x)))


class PatchEmbedding(struct.PyTreeNode):
    projection: Linear
    size: int = struct.field(pytree_node=False)

    @classmethod
    def read(cls, tensors: Tensors) -> Self:
        return cls(Linear.read(tensors), tensors["weight"].shape[-1])

    def __call__(self, pixels: Float[Array, "batch height width 3"]) -> Tokens:
        """A token per whole patch. Like the convolution that it replaces, it ignores what is left over."""
        count, height, width, channels = pixels.shape
        rows, columns = height // self.size, width // self.size
        pixels = pixels[:, : rows * self.size, : columns * self.size]
        grid = pixels.reshape(count, rows, self.size, columns, self.size, channels)
        patches = grid.transpose(0, 1, 3, 5, 2, 4).reshape(count, rows * columns, -1)
        return self.projection(patches)


def with_class_token(token: Weight, x: Tokens) -> Tokens:
    first = jnp.broadcast_to(token.ravel(), (len(x), 1, x.shape[-1]))
    return jnp.concatenate([first, x], axis=1)
