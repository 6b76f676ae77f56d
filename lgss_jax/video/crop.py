"""The part of the picture that a user wants looked at."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import av

from lgss_jax.errors import InputError
from lgss_jax.video.filters import Chain, quarter_turns

_ROUNDING = 1e-6
_FEWEST_PIXELS = 2  # A side. Subsampled colour needs two.


class Crop(NamedTuple):
    """A rectangle of the upright picture, in shares of its width and height."""

    left: float = 0.0
    top: float = 0.0
    width: float = 1.0
    height: float = 1.0

    @classmethod
    def checked(cls, shares: Sequence[float]) -> Self:
        """Raises InputError unless these are four numbers that give a rectangle within the picture."""
        if len(shares) == len(cls._fields):
            left, top, width, height = map(float, shares)
            fits = left + width <= 1 + _ROUNDING and top + height <= 1 + _ROUNDING
            if fits and min(left, top) >= 0 and min(width, height) > 0:
                return cls(left, top, width, height)
        raise InputError(
            f"the crop {_as_typed(shares)} is not a part of the picture. Give left, top, width and height as "
            "shares from 0 to 1: 0.5,0,0.5,0.5 is the top right quarter"
        )

    def as_stored(self, frame: av.VideoFrame) -> "Crop":
        """The same part of a frame that is not yet turned upright."""
        crop = self
        for _ in range(quarter_turns(frame)):
            crop = Crop(1 - crop.top - crop.height, crop.left, crop.height, crop.width)
        return crop

    def filters(self, frame: av.VideoFrame) -> Chain:
        """They go first in a chain, and copy no pixels. Raises InputError if next to none are left."""
        if self == UNCROPPED:
            return []
        left, top, width, height = self.as_stored(frame)
        columns, rows = round(width * frame.width), round(height * frame.height)
        if min(columns, rows) < _FEWEST_PIXELS:
            raise InputError(
                f"the crop {_as_typed(self)} leaves a side of under {_FEWEST_PIXELS} pixels, "
                f"of a picture of {frame.width}x{frame.height}"
            )
        return [("crop", f"{columns}:{rows}:{round(left * frame.width)}:{round(top * frame.height)}")]


UNCROPPED = Crop()


def _as_typed(shares: Sequence[float]) -> str:
    return ",".join(f"{share:g}" for share in shares)
