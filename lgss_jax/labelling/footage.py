"""Footage whose shots change while it is open."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from lgss_jax.features.extraction import Footage, ShotList
from lgss_jax.features.modalities import THUMBNAIL, Modality, Rows
from lgss_jax.features.shot_inputs import Span
from lgss_jax.shots.settings import ShotSettings


class MendableFootage(Footage):
    """It keeps each shot's rows in memory, so a mended cut costs only the shots beside it."""

    def __init__(
        self, path: str | Path, shots: ShotList | None, settings: ShotSettings, upcoming: Sequence[Modality]
    ) -> None:
        super().__init__(path, shots, settings, upcoming=upcoming)
        self._rows: dict[tuple[str, Span], Float[np.ndarray, "..."] | None] = {}

    def with_shots(self, shots: Int[np.ndarray, "shot 2"]) -> Self:
        """The same footage with other shots. The two share what they have described."""
        other = copy.copy(self)
        other.shots = shots
        other.times = self.detected.frame_times[shots + np.array([0, 1])]
        return other

    def _describe_shots(self, modalities: Sequence[Modality]) -> dict[str, Rows]:
        spans = [(first, last) for first, last in self.shots.tolist()]
        new = [span for span in spans if any((m.name, span) not in self._rows for m in modalities)]
        if new:
            for name, rows in Footage._describe_shots(self.with_shots(np.array(new)), modalities).items():
                self._rows.update({(name, span): row for span, row in zip(new, rows, strict=True)})
        return {m.name: [self._rows[m.name, span] for span in spans] for m in modalities}

    def keyframe(self, span: Span) -> bytes | None:
        """The JPEG of a shot that the footage has, or once had."""
        row = self._rows.get((THUMBNAIL.name, span))
        return None if row is None else row.tobytes()
