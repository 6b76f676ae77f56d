"""How well a run of super shots holds together: g in LGSS eq. 6."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

_LEAST_SQUARED_LENGTH = 1e-12


def banded_cosines(vectors: Float[Array, "unit width"], band: int) -> Float[Array, "unit band"]:
    """At [i, d], the cosine of units i and i-d. Entries that reach before unit 0 mean nothing."""
    count = len(vectors)
    # A unit's band lies within its own block of `band` units and the block before.
    blocks = jnp.pad(vectors, ((0, -count % band), (0, 0))).reshape(-1, band, vectors.shape[1])
    dots = jnp.concatenate(
        [
            jnp.einsum("bid,bjd->bij", blocks, other, precision="highest")
            for other in (jnp.roll(blocks, 1, axis=0), blocks)
        ],
        axis=-1,
    )
    offsets = jnp.arange(band)
    dots = dots[:, offsets[:, None], band + offsets[:, None] - offsets].reshape(-1, band)[:count]
    scale = jax.lax.rsqrt(dots[:, 0] + _LEAST_SQUARED_LENGTH)
    return dots * scale[:, None] * scale[jnp.maximum(jnp.arange(count)[:, None] - offsets, 0)]


def span_scores(vectors: Float[Array, "unit width"], band: int) -> Float[Array, "unit band"]:
    """At [e, k], g of the scene made of units e-k to e.

    Each member adds its mean cosine with the others (Fs) and the sigmoid of the largest (Ft).
    A scene of one unit scores 0.
    """
    cosines = banded_cosines(vectors, band)
    members = jnp.arange(band)
    rows = jnp.maximum(jnp.arange(len(vectors))[:, None] - members, 0)

    def add_earlier_unit(carry: tuple[Array, Array], newcomer: Array) -> tuple[tuple[Array, Array], Array]:
        pair_sum, closest = carry
        links = cosines[rows, jnp.maximum(newcomer - members, 0)]
        pair_sum += jnp.where(members < newcomer, links, 0.0).sum(axis=1)
        links = jnp.where(members < newcomer, links, -1.0)
        closest = jnp.where(
            members == newcomer, links.max(axis=1, keepdims=True), jnp.maximum(closest, links)
        )
        threads = jnp.where(members <= newcomer, jax.nn.sigmoid(closest), 0.0).sum(axis=1)
        return (pair_sum, closest), 2 * pair_sum / newcomer + threads

    alone = jnp.zeros(len(vectors))
    longer = jax.lax.scan(add_earlier_unit, (alone, jnp.full(rows.shape, -1.0)), members[1:])[1]
    return jnp.concatenate([alone[None], longer]).T


def scene_scores(
    vectors: Float[Array, "unit width"], band: int, cohesion: float, length_penalty: float
) -> Float[Array, "unit band"]:
    """`span_scores` times `cohesion`, less `length_penalty` times the square of the scene's units."""
    return cohesion * span_scores(vectors, band) - length_penalty * jnp.arange(1, band + 1) ** 2
