"""Signals for small changes: jump cuts, slides on one template, a programme in a corner, a wipe's edge.

They look at the whole miniature, where lines of text still show, in blocks of a sixty-fourth.
"""

import functools

import numpy as np
from jaxtyping import Float

from lgss_jax.shots.comparisons import MARGIN, Signals, ranked
from lgss_jax.shots.miniatures import SIZE
from lgss_jax.shots.pictures import Pictures, as_rows

_GRID = 8
_BLOCK = SIZE // _GRID
_RANKS = (16, 32, 48, 56, 61, 63)  # Of the 64 blocks.
_SWEEP_RANKS = (6, 20, 44)
_SUDDEN_REACHES = (1, 4)  # Frames to each side. The second is enough for animation on fours.
_SWEEP_REACHES = (4, 14)
_CONTEXT = max(_SWEEP_REACHES)
_FAINT = 0.3  # In 8-bit levels. Compression alone changes a block by about this much.
_PLAIN_STEP = 1  # Neighbouring pixels that differ by no more are part of a plain area.
_ROW_STRIDE = 3  # A third of the rows tells how plain a picture is.
_POSITIONS = np.linspace(-1, 1, _GRID, dtype=np.float32)

Blocks = Float[np.ndarray, "context+inner+context block"]
"""How much each block changes from the last frame."""


def small_changes(pictures: Pictures) -> Signals:
    luma = pictures.levels[MARGIN - _CONTEXT - 1 : -MARGIN + _CONTEXT].astype(np.int16)
    bands = np.abs(luma[1:] - luma[:-1]).reshape(-1, _GRID, _BLOCK, SIZE).sum(axis=2, dtype=np.int16)
    blocks = bands.reshape(-1, _BLOCK).astype(np.float32) @ np.full(_BLOCK, _BLOCK**-2, np.float32)
    blocks = blocks.reshape(-1, _GRID, _GRID)
    inner = slice(_CONTEXT, -_CONTEXT)
    yield from _suddenness(as_rows(blocks) + _FAINT)
    yield from _sweep(as_rows(blocks) + _FAINT)
    yield from _place(blocks[inner])

    # New text replaces ink with ink. A caption or a bullet that appears only adds some.
    change = blocks[inner].mean(axis=(1, 2)) + _FAINT / _GRID
    columns = luma[inner].sum(axis=1, dtype=np.int16)
    net_change = np.diff(columns.sum(axis=1)) / SIZE**2
    yield "small/one_sidedness", np.abs(net_change) / change

    rows = luma[1:][inner, ::_ROW_STRIDE]
    edges = as_rows(np.abs(rows[:, :, 1:] - rows[:, :, :-1]))
    yield "small/plain_share", np.count_nonzero(edges <= _PLAIN_STEP, axis=1) / edges.shape[1]
    yield "small/change_per_edge", np.log(change / (edges.mean(axis=1, dtype=np.float32) + _FAINT))


def _at(blocks: Blocks, offset: int) -> Float[np.ndarray, "inner block"]:
    return blocks[_CONTEXT + offset : len(blocks) - _CONTEXT + offset]


def _suddenness(blocks: Blocks) -> Signals:
    """Each block's change, and how far that stands out from the same block's change in nearby frames."""
    now = _at(blocks, 0)
    yield from ranked("small/change", np.log(now), _RANKS)
    for reach in _SUDDEN_REACHES:
        nearby = [_at(blocks, offset) for offset in range(-reach, reach + 1) if offset]
        yield from ranked(
            f"small/suddenness_{reach}", np.log(now / functools.reduce(np.maximum, nearby)), _RANKS
        )


def _sweep(blocks: Blocks) -> Signals:
    """Each block's greatest change nearby, and how far it stands out. A wipe passes every block once."""
    for reach in _SWEEP_REACHES:
        nearby = [_at(blocks, offset) for offset in range(-reach, reach + 1)]
        peak, mean = functools.reduce(np.maximum, nearby), sum(nearby) / len(nearby)
        yield from ranked(f"small/peak_{reach}", np.log(peak), _SWEEP_RANKS)
        yield from ranked(f"small/prominence_{reach}", np.log(peak / mean), _SWEEP_RANKS)


def _place(blocks: Float[np.ndarray, "frame row column"]) -> Signals:
    """Where the change is centred, and how far it spreads. Subtitles are low and flat."""
    weights = blocks**2 + (_FAINT / _GRID) ** 2
    weights /= weights.sum(axis=(1, 2), keepdims=True)
    for name, shares in (("down", weights.sum(axis=2)), ("across", weights.sum(axis=1))):
        centre = shares @ _POSITIONS
        yield f"small/centre_{name}", centre
        yield f"small/spread_{name}", np.sqrt(np.maximum(shares @ _POSITIONS**2 - centre**2, 0))
