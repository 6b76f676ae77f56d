"""Working on a long video one chunk of frames at a time."""

from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Shaped


def with_context(
    chunks: Iterable[Shaped[np.ndarray, "frame ..."]], margin: int
) -> Iterator[Shaped[np.ndarray, "margin+frame+margin ..."]]:
    """Runs of frames with `margin` more on both sides. The video's first and last frames repeat outwards.

    Without their margins the runs tile the video, though they need not divide it where `chunks` did.
    """
    held = None
    for chunk in chunks:
        if held is None:
            held = np.repeat(chunk[:1], margin, axis=0)
        held = np.concatenate([held, chunk])
        if len(held) > 2 * margin:
            yield held
            held = held[len(held) - 2 * margin :]
    if held is not None and margin:
        yield np.concatenate([held, np.repeat(held[-1:], margin, axis=0)])
