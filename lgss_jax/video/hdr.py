"""Tone mapping from PQ and HLG (ITU-R BT.2100) to ordinary BT.709 pictures.

FFmpeg's scaler can do this too, but takes seconds to start and leaves white at half its brightness.
"""

import functools

import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc
from jaxtyping import Float, UInt8, UInt16

HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)

_WHITE_NITS = 203.0  # A white card in an HDR picture (BT.2408).
_PQ_PEAK_NITS = 10_000.0
_HLG_PEAK_NITS = 1_000.0
_HLG_SYSTEM_GAMMA = 1.2
_DISPLAY_GAMMA = 2.4  # BT.1886.
_KNEE = 0.6  # Light up to this share of white is kept. All above it shares what is left.
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


@functools.cache
def _light_of_codes(transfer: int) -> Float[np.ndarray, " 65536"]:
    """Linear light from 0 to 1 for each 16-bit code. The constants have their names from BT.2100."""
    signal = np.linspace(0, 1, 2**16)
    if transfer == ColorTrc.SMPTE2084:
        m1, m2, c1, c2, c3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
        root = signal ** (1 / m2)
        light = (np.maximum(root - c1, 0) / (c2 - c3 * root)) ** (1 / m1)
    else:
        a, b, c = 0.17883277, 0.28466892, 0.55991073
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - c) / a) + b) / 12)
    return light.astype(np.float32)


def tone_map(
    codes: UInt16[np.ndarray, "height width 3"], transfer: int, primaries: int
) -> UInt8[np.ndarray, "height width 3"]:
    """RGB in one of `HDR_TRANSFERS`, as a standard display should show it."""
    light = _light_of_codes(transfer)[codes]
    if transfer == ColorTrc.SMPTE2084:
        light *= _PQ_PEAK_NITS / _WHITE_NITS
    else:
        luminance = (light @ _BT2020_LUMINANCE)[..., None]
        light *= luminance ** (_HLG_SYSTEM_GAMMA - 1) * (_HLG_PEAK_NITS / _WHITE_NITS)
    if primaries != ColorPrimaries.BT709:
        light = np.maximum(light @ _BT2020_TO_BT709.T, 0)
    # The three channels are dimmed together, which keeps the hue.
    brightest = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], _KNEE))
    excess, room = brightest - _KNEE, 1 - _KNEE
    light *= ((_KNEE + room * excess / (excess + room)) / brightest)[..., None]
    return np.rint(255 * light ** (1 / _DISPLAY_GAMMA)).astype(np.uint8)
