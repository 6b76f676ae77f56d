"""Matrix products of bfloat16 inputs with float32 results."""

import functools
from pathlib import Path

import jax
import jax.numpy as jnp
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array, Float

_CPU_DESCRIPTION = Path("/proc/cpuinfo")
_BFLOAT16_INSTRUCTIONS = {"avx512_bf16", "amx_bf16"}

Matrix = Float[Array, "width unit"]


@functools.cache
def has_fast_bfloat16() -> bool:
    """Whether the default device multiplies bfloat16 faster than float32."""
    if jax.default_backend() != "cpu":
        return True
    return _CPU_DESCRIPTION.exists() and not _BFLOAT16_INSTRUCTIONS.isdisjoint(
        _CPU_DESCRIPTION.read_text().split()
    )


def matmul(
    rows: Float[Array, "*row width"], kernel: Float[Array, "width unit"], dtype: str
) -> Float[Array, "*row unit"]:
    """A product in float32, or of inputs rounded to "bfloat16". The result is float32 either way."""
    if dtype == "float32":
        return rows @ kernel
    return _rounded_product(rows, kernel)


def kernel_gradient(
    rows: Float[Array, "*row width"], cotangent: Float[Array, "*row unit"], dtype: str
) -> Matrix:
    """Of `matmul`, given the gradient of its result."""
    rows, cotangent = (array.reshape(-1, array.shape[-1]) for array in (rows, cotangent))
    return rows.T @ cotangent if dtype == "float32" else _dot(_transposed(rows), cotangent)


def _dot(left: Array, right: Array) -> Array:
    # A CPU gains nothing if the result is bfloat16 too.
    return jnp.dot(left.astype(jnp.bfloat16), right.astype(jnp.bfloat16), preferred_element_type=jnp.float32)


@jax.custom_vjp
def _rounded_product(rows: Array, kernel: Matrix) -> Array:
    """JAX's own gradient would multiply a float32 cotangent, at float32's speed."""
    return _dot(rows, kernel)


def _forward(rows: Array, kernel: Matrix) -> tuple[Array, tuple[Array, Matrix]]:
    return _dot(rows, kernel), (rows, kernel)


def _transposed(matrix: Float[Array, "row column"]) -> Float[Array, "column row"]:
    """Rounded, and on a CPU really rearranged: XLA multiplies a transposed view only at float32's speed."""
    rearranged = functools.partial(with_layout_constraint, layouts=Layout(major_to_minor=(0, 1)))
    return jax.lax.platform_dependent(
        matrix.T.astype(jnp.bfloat16), cpu=rearranged, default=lambda same: same
    )


def _backward(inputs: tuple[Array, Matrix], cotangent: Array) -> tuple[Array, Matrix]:
    rows, kernel = inputs
    for_kernel = kernel_gradient(rows, cotangent, "bfloat16")
    return _dot(cotangent, _transposed(kernel)).astype(rows.dtype), for_kernel.astype(kernel.dtype)


_rounded_product.defvjp(_forward, _backward)
