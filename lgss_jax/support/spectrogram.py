"""The one rule that tells sound from other features."""

SPECTROGRAM_SHAPE = (257, 90)
"""Frequencies by columns, as MovieNet has them."""


def is_spectrogram(shape_per_shot: tuple[int, ...]) -> bool:
    """Feature files name no kinds, so a modality of this shape is a spectrogram whatever it is called."""
    return tuple(shape_per_shot) == SPECTROGRAM_SHAPE
