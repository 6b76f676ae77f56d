"""Random numbers, handed out from one array because every call of a generator is slow to compile."""

from collections.abc import Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

_MOST_DRAWS = 64
_EDGE = 1e-6  # Keeps a draw off 0 and 1, where a normal one is infinite.

Ranges = TypeVar("Ranges", bound=tuple)


class Draws:
    """Each call gives a new independent array of one shape: () for a film's traits, (shots,) for shots'."""

    def __init__(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> None:
        pool = jax.random.uniform(key, (_MOST_DRAWS, *shape), minval=_EDGE, maxval=1 - _EDGE)
        self._unused = (pool[row] for row in range(_MOST_DRAWS))

    def uniform(self, low: float | Array = 0.0, high: float | Array = 1.0) -> Float[Array, "..."]:
        return low + (high - low) * next(self._unused)

    def log_uniform(self, low: float, high: float) -> Float[Array, "..."]:
        return jnp.exp(self.uniform(np.log(low), np.log(high)))

    def normal(self) -> Float[Array, "..."]:
        return np.sqrt(2) * jax.lax.erf_inv(self.uniform(-1, 1))

    def chance(self, probability: float | Array) -> Bool[Array, "..."]:
        return self.uniform() < probability

    def below(self, limit: int | Array) -> Int[Array, "..."]:
        return self.uniform(0, limit).astype(int)

    def choice(self, shares: Sequence[float] | Array) -> Int[Array, "..."]:
        """An index into `shares`, which sum to 1."""
        return (self.uniform()[..., None] > jnp.cumsum(jnp.asarray(shares))[:-1]).sum(axis=-1)

    def traits(self, kinds: Sequence[Ranges], kind: Int[Array, ""]) -> Ranges:
        """One of the `kinds`, which are named tuples of ranges, with a number drawn from each range."""
        ranges = jnp.asarray(kinds, float)[kind]
        return type(kinds[0])(*(self.uniform(low, high) for low, high in ranges))
