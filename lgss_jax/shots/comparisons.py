"""Comparing each frame with those around it, in whatever form the frames are given."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

MARGIN = 32
"""The furthest that a signal looks from its frame. A run of frames has this many more on each side."""
LAGS = (1, 2, 3, 4, 8, 16, 32, 64)
"""How far apart two compared frames are. They lie either side of the frame that the signal belongs to."""
NOISE = np.float32(1e-6)
"""About the variance of rounding to 8 bits. It keeps the logs and ratios of flat pictures steady."""

_BLEND_REACHES = (1, 2, 4, 8, 16, 32)  # Each, and its double, must be among the lags.
_LEAST_COSINE_DISTANCE = 2e-3  # Keeps the log finite for repeated frames.

Rows = Float[np.ndarray, "frame width"]
"""A run of frames with its margins, each frame as one vector."""
Signals = Iterator[tuple[str, Float[np.ndarray, " inner"]]]
"""Names, each with a value for every frame between the margins."""


def mean_product(a: Rows, b: Rows) -> Float[np.ndarray, " frame"]:
    return np.vecdot(a, b) / a.shape[-1]


def shifted(
    series: Float[np.ndarray, "step ..."], offset: int, frames: int
) -> Float[np.ndarray, "inner ..."]:
    """For each frame between the margins of a run of `frames`, the entry `offset` after its own."""
    return series[MARGIN + offset : frames - MARGIN + offset]


def straddling(
    series: Float[np.ndarray, "frame ..."], lag: int, margin: int = MARGIN
) -> tuple[Float[np.ndarray, "inner ..."], Float[np.ndarray, "inner ..."]]:
    """For each inner frame, the two entries `lag` apart around it. At lag 1, the last and its own."""
    before, inner = margin - (lag + 1) // 2, len(series) - 2 * margin
    return series[before : before + inner], series[before + lag : before + lag + inner]


def ranked(name: str, blocks: Float[np.ndarray, "inner block"], ranks: tuple[int, ...]) -> Signals:
    """Order statistics of the blocks, which say how much of the picture is affected but not which part."""
    ordered = np.sort(blocks, axis=1)
    for rank in ranks:
        yield f"{name}/rank_{rank}", ordered[:, rank]


class Comparisons:
    """Signals that compare frames a few lags apart. All come from one set of products, the costly part.

    Entry i of a series at some lag belongs to the pair of frames i and i + lag.
    """

    def __init__(self, name: str, rows: Rows) -> None:
        self._name = name
        self._frames = len(rows)
        self._energy = mean_product(rows, rows)
        self._products = {lag: mean_product(rows[:-lag], rows[lag:]) for lag in LAGS}

    def energy(self) -> Signals:
        """The log of the frame's mean square, and its change since the last frame."""
        log_energy = np.log(self._energy + NOISE)
        yield f"{self._name}/energy", self._shifted(log_energy, 0)
        # Sensitive to the few percent a frame of a fade, and bounded at a cut.
        yield f"{self._name}/energy_change", np.tanh(5 * self._shifted(np.diff(log_energy), -1))

    def distances(self) -> Signals:
        """The log of the mean squared difference."""
        for lag in LAGS:
            distance = np.log(self._squared_distance(lag) + NOISE)
            yield f"{self._name}/distance_{lag}", self._across(distance, lag)

    def cosine_distances(self) -> Signals:
        """The log of one less the cosine, which a change of contrast does not move."""
        energy = self._energy + NOISE
        for lag in LAGS:
            cosine = (self._products[lag] + NOISE) / np.sqrt(energy[:-lag] * energy[lag:])
            distance = np.log(np.maximum(1 - cosine, 0) + _LEAST_COSINE_DISTANCE)
            yield f"{self._name}/cosine_distance_{lag}", self._across(distance, lag)

    def blending(self) -> Signals:
        """How like a mix of an earlier and a later frame each frame is.

        In a dissolve, the steps to and from a frame point the same way, and the contrast sags.
        """
        for reach in _BLEND_REACHES:
            steps = self._squared_distance(reach)
            step_in, step_out = self._shifted(steps, -reach), self._shifted(steps, 0)
            both_steps = self._shifted(self._squared_distance(2 * reach), -reach)
            product = (both_steps - step_in - step_out) / 2  # By the law of cosines.
            cosine = product / np.sqrt((step_in + NOISE) * (step_out + NOISE))
            yield f"{self._name}/straightness_{reach}", np.clip(cosine, -1, 1)

            middle = self._shifted(self._energy, 0)
            ends = self._shifted(self._energy, -reach) + self._shifted(self._energy, reach)
            yield f"{self._name}/sag_{reach}", np.tanh(np.log((2 * middle + NOISE) / (ends + NOISE)))

    def _squared_distance(self, lag: int) -> Float[np.ndarray, " pair"]:
        return np.maximum(self._energy[:-lag] + self._energy[lag:] - 2 * self._products[lag], 0)

    def _shifted(self, series: Float[np.ndarray, " step"], offset: int) -> Float[np.ndarray, " inner"]:
        return shifted(series, offset, self._frames)

    def _across(self, series: Float[np.ndarray, " pair"], lag: int) -> Float[np.ndarray, " inner"]:
        """For each frame, the pair that straddles it. At lag 1, that is the last frame and this one."""
        return self._shifted(series, -((lag + 1) // 2))
