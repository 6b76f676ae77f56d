"""What a video shows and sounds like at each cut, as opposed to within each shot.

It travels in a `Film` as the modality `MODALITY`, so feature files and datasets keep it. Row i describes
the cut after shot i, and the last row is zero. Each kind of evidence has a flag, and is zero without it.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

MODALITY = "cut"
LONGEST_SECONDS = 30.0
"""Durations are capped at this."""

Column = Float[np.ndarray, " shot"]


class CutEvidence(NamedTuple):
    """The modality's columns, in order.

    Attributes:
      dissolve, fade, wipe: 1 for the transition's kind. All are 0 for a hard cut.
      black_seconds: How long the picture is black at the cut, on either side or within the transition.
      picture_change: From 0 to 1, how much the colours of the frames on the two sides differ.
      sound_change: In dB, how far the background's spectrum before the cut is from that after it.
      sound_dip: In dB, how much quieter it is at the cut than on its quieter side.
      line_spans: 1 if one subtitle line is shown on both sides.
      silence_before, silence_after: Seconds from the last line to the cut, and from the cut to the next line.
    """

    has_picture: Column
    dissolve: Column
    fade: Column
    wipe: Column
    black_seconds: Column
    picture_change: Column
    has_sound: Column
    sound_change: Column
    sound_dip: Column
    has_subtitles: Column
    line_spans: Column
    silence_before: Column
    silence_after: Column

    def rows(self) -> Float[np.ndarray, "shot column"]:
        return np.stack(self, axis=1).astype(np.float32)


ROW_SHAPE = (len(CutEvidence._fields),)
