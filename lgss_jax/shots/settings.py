"""What a user can choose about how shots are found."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Self

from lgss_jax.errors import InputError
from lgss_jax.video.crop import UNCROPPED, Crop

_MOST_SENSITIVITY = 5.0


@dataclasses.dataclass(frozen=True)
class ShotSettings:
    """The arguments of `detect_shots` that have these names. Equal settings have equal `repr`s."""

    detector: str = "learned"
    sensitivity: float = 0.0
    min_shot_length: float = 0.0
    crop: Crop = UNCROPPED

    @classmethod
    def checked(
        cls,
        detector: str = "learned",
        sensitivity: float = 0.0,
        min_shot_length: float = 0.0,
        crop: Sequence[float] | None = None,
        *,
        listed: bool = False,
    ) -> Self:
        """From a user's arguments. Raises InputError if one is out of range, or idle for `listed` shots."""
        if listed and (sensitivity or min_shot_length):
            raise InputError("a shot list is used as it is, so it takes no sensitivity or least shot length")
        if not abs(sensitivity) <= _MOST_SENSITIVITY:
            limits = f"from {-_MOST_SENSITIVITY:g} to {_MOST_SENSITIVITY:g}"
            raise InputError(f"the sensitivity must be {limits}, not {sensitivity:g}")
        if not 0 <= min_shot_length < math.inf:
            raise InputError(f"the least shot length must be 0 or more seconds, not {min_shot_length:g}")
        rectangle = UNCROPPED if crop is None else Crop.checked(crop)
        return cls(detector, float(sensitivity), float(min_shot_length), rectangle)


DEFAULT_SETTINGS = ShotSettings()
