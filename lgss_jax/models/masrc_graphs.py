"""MASRC's graphs over the shots around one cut. Row i of a graph says which shots i attends to.

Every shot attends to itself, none attends to a missing shot, and ties go to the earlier shot.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from lgss_jax.support.vectors import unit_length

Cosines = Float[Array, "shot shot"]
Graph = Bool[Array, "shot shot"]
Shots = Bool[Array, " shot"]


def clip_cosines(shots: Float[Array, "shot width"], size: int) -> Float[Array, "clip size size"]:
    """The cosines within every run of `size` consecutive shots. Overlapping runs share each product."""
    unit = unit_length(shots)
    padded = jnp.pad(unit, ((0, size - 1), (0, 0)))
    # Exactly 1, or rounding would choose the centre of a part that has two shots.
    by_distance = [jnp.ones(len(unit))]
    by_distance += [(unit * padded[gap : gap + len(unit)]).sum(axis=-1) for gap in range(1, size)]
    row, column = np.indices((size, size))
    first = np.arange(len(shots) - size + 1)[:, None, None]
    return jnp.stack(by_distance)[np.abs(row - column), first + np.minimum(row, column)]


def entity_graph(cosines: Cosines, present: Shots, neighbours: int) -> Graph:
    """Each shot attends to the `neighbours` that are most like it, however far away they are."""
    likeness = jnp.where(present, cosines - jnp.eye(len(cosines)), -jnp.inf)
    _, nearest = jax.lax.top_k(likeness, neighbours)
    return _among_present(jax.nn.one_hot(nearest, len(cosines), dtype=bool).any(axis=1), present)


def place_graph(cosines: Cosines, present: Shots) -> Graph:
    """The shots are split in two where the place seems to change. Each part's centre attends to its part."""
    shot = jnp.arange(len(cosines))
    is_before = shot < len(cosines) // 2
    left, right = _centre(cosines, is_before, present), _centre(cosines, ~is_before, present)
    is_first_part = shot < _best_split(cosines, left, right)
    edges = jnp.zeros(cosines.shape, bool)
    for part in (is_first_part, ~is_first_part):
        edges |= jnp.outer(shot == _centre(cosines, part, present), part)
    return _among_present(edges, present)


def _centre(cosines: Cosines, members: Shots, present: Shots) -> Int[Array, ""]:
    """The member with the largest sum of cosines with all members; the first, if all are missing."""
    sums = cosines.sum(axis=1, where=members & present)
    best = jnp.argmax(jnp.where(members & present, sums, -jnp.inf))
    return jnp.where((members & present).any(), best, jnp.argmax(members))


def _best_split(cosines: Cosines, left: Int[Array, ""], right: Int[Array, ""]) -> Int[Array, ""]:
    """The b between two centres for which shots up to b best fit the left one, and later shots the right."""
    shot = jnp.arange(len(cosines))
    is_between = (left < shot) & (shot < right)
    # The fit of a split, less that of giving every shot to the right centre, which is the same for all.
    gain = jnp.where(is_between, cosines[left] - cosines[right], 0.0)
    fit = jnp.where(shot <= shot[:, None], gain, 0.0).sum(axis=1)
    return jnp.where(is_between.any(), jnp.argmax(jnp.where(is_between, fit, -jnp.inf)), left)


def _among_present(edges: Graph, present: Shots) -> Graph:
    return (edges & jnp.outer(present, present)) | jnp.eye(len(edges), dtype=bool)
