"""What is known of each shot apart from what it shows: its length, its place, and the cut after it.

It runs in NumPy and in JAX. Trained models know the columns by their order.
"""

import numpy as np
from jaxtyping import Float, Int

from lgss_jax.cut_evidence import LONGEST_SECONDS, CutEvidence
from lgss_jax.scenes.links import LONG_FILM, Array, masked_moments

_SECONDS = (0.25, 180.0)
_USUAL_LOG_SECONDS = 1.5
_END_DECAY_SHOTS = 4  # Titles and credits, which are scenes of their own, take a few shots.
_LEAST_SPREAD = 0.1
_LARGEST_DEVIATION = 5  # In standard deviations.
_LOUDEST_DECIBELS = 60.0


def timeline(
    seconds: Float[Array, " shot"], evidence: Float[Array, "shot column"], shots: int | Int[Array, ""]
) -> Float[Array, "shot trait"]:
    """The first two columns mark the first shot and the last. Rows from `shots` on are padding, and zero."""
    xp = seconds.__array_namespace__()
    before = xp.arange(len(seconds))
    after = shots - 1 - before
    is_shot = (after >= 0).astype(seconds.dtype)
    log_seconds = xp.log(seconds.clip(*_SECONDS)) - _USUAL_LOG_SECONDS
    place = [
        before == 0,
        after == 0,
        is_shot,
        xp.exp(-before / _END_DECAY_SHOTS),
        xp.exp(-abs(after) / _END_DECAY_SHOTS),
        is_shot * (xp.log(xp.minimum(shots, LONG_FILM)) / 2 - 2),
    ]
    lengths = _against_film(log_seconds[:, None], is_shot[:, None])
    columns = [xp.stack(place, axis=1), lengths, _evidence(CutEvidence(*evidence.T))]
    return xp.concat(columns, axis=1) * is_shot[:, None]


def _against_film(values: Float[Array, "shot column"], known: Float[Array, "shot column"]) -> Array:
    """The values, how unusual each is in this film, and the film's usual."""
    xp = values.__array_namespace__()
    mean, spread = masked_moments(values, known)
    deviations = ((values - mean) / (spread + _LEAST_SPREAD)).clip(-_LARGEST_DEVIATION, _LARGEST_DEVIATION)
    return xp.concat([values * known, deviations * known, mean * known], axis=1)


def _evidence(cuts: CutEvidence) -> Float[Array, "shot trait"]:
    xp: Array = cuts.fade.__array_namespace__()

    def log(values: np.ndarray, largest: float, unit: float = 1) -> Array:
        return xp.log1p(values.clip(0, largest) / unit) / 2

    picture = [cuts.dissolve, cuts.fade, cuts.wipe, cuts.picture_change]
    picture.append(log(cuts.black_seconds, LONGEST_SECONDS, unit=0.1))
    sound = [2 * log(cuts.sound_change, _LOUDEST_DECIBELS) - 1.5, log(cuts.sound_dip, _LOUDEST_DECIBELS)]
    subtitles = [
        cuts.line_spans,
        *(log(one, LONGEST_SECONDS) for one in (cuts.silence_before, cuts.silence_after)),
    ]
    flags = [cuts.has_picture, cuts.has_sound, cuts.has_subtitles]
    known = [flag for flag, kind in zip(flags, (picture, sound, subtitles), strict=True) for _ in kind]
    values = xp.stack(picture + sound + subtitles, axis=1)
    return xp.concat([xp.stack(flags, axis=1), _against_film(values, xp.stack(known, axis=1))], axis=1)
