"""MASRC's layers: attention along a graph's edges, and the detector that reads a map of cosines."""

import functools
import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Shaped

from lgss_jax.models.layers import fan_in_uniform

_LONGEST_WAVELENGTH = 10_000.0  # Of the position code, as in the Transformer.
_BYTE_VALUES = 256

xavier_dense = functools.partial(nn.Dense, kernel_init=nn.initializers.xavier_uniform())


def position_code(shots: int, width: int) -> Float[np.ndarray, "shot width"]:
    """Sines and cosines, interleaved."""
    angles = np.arange(shots)[:, None] / _LONGEST_WAVELENGTH ** (np.arange(0, width, 2) / width)
    return np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(shots, -1)[:, :width]


def in_clips(shots: Shaped[Array, "batch shot ..."], size: int) -> Shaped[Array, "batch clip size ..."]:
    """Every run of `size` consecutive shots."""
    return shots[:, np.arange(shots.shape[1] - size + 1)[:, None] + np.arange(size)]


class ByteDropout(nn.Module):
    """Dropout that spends one random byte on each number, so `rate` is rounded down to 256ths.

    `nn.Dropout` spends four, and drawing them takes a fifth of MASRC's training step on a CPU.
    """

    rate: float

    @nn.compact
    def __call__(self, values: Float[Array, "*shape"], train: bool) -> Float[Array, "*shape"]:
        dropped_values = int(self.rate * _BYTE_VALUES)
        if not train or dropped_values == 0:
            return values
        *rows, width = values.shape
        words = jax.random.bits(self.make_rng("dropout"), (*rows, math.ceil(width / 4)), jnp.uint32)
        is_kept = words.view(jnp.uint8)[..., :width] >= dropped_values
        return jnp.where(is_kept, values / (1 - dropped_values / _BYTE_VALUES), 0.0)


class GraphBlock(nn.Module):
    """What one round of attention adds to each shot. The caller projects the shots to half of `width`.

    Only the graph's edges are scored, of which there are at most `most_edges`.
    """

    width: int
    most_edges: int
    dropout: float

    @nn.compact
    def __call__(
        self, projected: Float[Array, "*clip shot half"], graph: Bool[Array, "*clip shot shot"], train: bool
    ) -> Float[Array, "*clip shot width"]:
        half = projected.shape[-1]
        init = fan_in_uniform(half)
        norm = functools.partial(nn.LayerNorm, epsilon=1e-6, scale_init=init, bias_init=init)
        linear = functools.partial(nn.Dense, use_bias=False, kernel_init=init)
        hidden = nn.relu(norm(name="input_norm")(projected))

        # Products with one-hot rows pick each edge's ends. Their gradients are products too, not scatters.
        source, target = _edge_ends(graph, self.most_edges)
        pairs = source @ linear(half, name="query")(hidden) + target @ linear(half, name="key")(hidden)
        pairs = ByteDropout(self.dropout)(nn.relu(pairs), train)
        edge_scores = linear(1, name="score")(pairs)
        scores = jnp.einsum("...ei,...ej->...ij", source * edge_scores, target)

        message = nn.softmax(scores, where=graph) @ hidden
        return xavier_dense(self.width, name="output")(nn.relu(norm(name="message_norm")(message)))


def _edge_ends(
    graph: Bool[Array, "*clip shot shot"], most_edges: int
) -> tuple[Float[Array, "*clip edge shot"], Float[Array, "*clip edge shot"]]:
    """One-hot rows for the two ends of each edge. Rows after the last edge are zero."""
    shots = graph.shape[-1]
    list_edges = functools.partial(jnp.nonzero, size=most_edges, fill_value=shots)
    source, target = jnp.vectorize(list_edges, signature="(n,n)->(e),(e)")(graph)
    return jax.nn.one_hot(source, shots), jax.nn.one_hot(target, shots)


class Detector(nn.Module):
    """A cut's log-odds, from the cosines between the shots before it (rows) and after it (columns)."""

    channels: int
    head_units: int
    dropout: float
    clamp: bool

    @nn.compact
    def __call__(self, cosines: Float[Array, "*cut side side map"], train: bool) -> Float[Array, "*cut"]:
        picture = _convolve(cosines, self.channels, "conv1")
        picture = _convolve(picture, self.channels, "conv2")
        picture = _max_pool(picture)
        picture = _convolve(picture, 2 * self.channels, "conv3")
        picture = _convolve(picture, 2 * self.channels, "conv4")
        picture = xavier_dense(1, name="merge")(picture)[..., 0]
        if self.clamp:
            picture = picture.clip(-1.0, 1.0)
        self.sow("intermediates", "map", picture)
        hidden = nn.relu(xavier_dense(self.head_units, name="hidden")(picture.mean(axis=-1)))
        hidden = ByteDropout(self.dropout)(hidden, train)
        return xavier_dense(1, name="logit")(hidden)[..., 0]


def _convolve(
    picture: Float[Array, "*cut side side input"], channels: int, name: str
) -> Float[Array, "*cut side side channel"]:
    """A 3 x 3 convolution of the calling module, with edge padding and ReLU.

    It is one product over the patches: on pictures this small, XLA's own convolution trains slowly.
    """
    side, inputs = picture.shape[-2:]
    padded = jnp.pad(picture, [(0, 0)] * (picture.ndim - 3) + [(1, 1), (1, 1), (0, 0)], mode="edge")
    taps = [padded[..., row : row + side, column : column + side, :] for row, column in np.ndindex(3, 3)]
    patches = jnp.concatenate(taps, axis=-1).reshape(-1, len(taps) * inputs)
    # Xavier's rule for a convolution, whose fan-out also counts the taps.
    init = nn.initializers.variance_scaling(2 * inputs / (inputs + channels), "fan_in", "uniform")
    output = nn.Dense(channels, kernel_init=init, name=name)(patches)
    return nn.relu(output).reshape(*picture.shape[:-1], channels)


def _max_pool(picture: Float[Array, "*cut side side channel"]) -> Float[Array, "*cut half half channel"]:
    """Over 2 x 2 squares; an odd last row and column are dropped."""
    half = picture.shape[-2] // 2
    squares = picture[..., : 2 * half, : 2 * half, :].reshape(*picture.shape[:-3], half, 2, half, 2, -1)
    return squares.max(axis=(-4, -2))
