"""The codecs that clips can have, and how each is set up to keep the source's picture and sound."""

import dataclasses
import struct
from fractions import Fraction
from typing import NamedTuple

import av

from lgss_jax.errors import InputError

COPY = "copy"
PRESETS = ("ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow")
PCM = "pcm_s24le"
AAC_BITS_A_CHANNEL = 96_000


class Codec(NamedTuple):
    encoder: str
    suffix: str
    sound: str
    crf: int | None = None  # One at which the loss is hard to see. None if the codec has no such setting.
    worst_crf: int = 51


CODECS = {
    "h264": Codec("libx264", ".mp4", "aac", crf=18),
    "hevc": Codec("libx265", ".mp4", "aac", crf=20),
    "av1": Codec("libsvtav1", ".mp4", "aac", crf=26, worst_crf=63),
    "prores": Codec("prores", ".mov", PCM),
    "ffv1": Codec("ffv1", ".mkv", PCM),
}

_FASTEST_AV1_PRESET = 12  # SVT-AV1 numbers its presets, and counts down to slower ones.
_PRORES_HQ, _PRORES_4444 = "3", "4"
_CHROMATICITY_UNITS, _LUMINANCE_UNITS = 50_000, 10_000  # As in SMPTE ST 2086.
# What AAC calls a track's layout, where the source has another name or only a number of channels.
_AAC_LAYOUTS = {
    "1 channels": "mono",
    "2 channels": "stereo",
    "3 channels": "3.0",
    "4 channels": "4.0",
    "5 channels": "5.0",
    "6 channels": "5.1",
    "8 channels": "7.1",
    "5.0(side)": "5.0",
    "5.1(side)": "5.1",
    "downmix": "stereo",
}
_PLAIN_AAC_LAYOUTS = {*_AAC_LAYOUTS.values(), "2.1", "quad", "6.1"}


@dataclasses.dataclass(frozen=True)
class Encoding:
    """How clips are made.

    Attributes:
      codec: One of `CODECS`, or "copy" to keep the source's packets and cut at its keyframes.
      quality: The constant rate factor; lower is better. By default the codec's in `CODECS`.
      preset: One of `PRESETS`. Slower ones make smaller files.
    """

    codec: str = "h264"
    quality: int | None = None
    preset: str = "veryfast"

    def __post_init__(self) -> None:
        if self.codec not in (*CODECS, COPY):
            raise InputError(f"no codec '{self.codec}'; there are {', '.join([*CODECS, COPY])}")
        if self.preset not in PRESETS:
            raise InputError(f"no preset '{self.preset}'; there are {', '.join(PRESETS)}")
        if self.quality is None:
            return
        if self.codec == COPY or CODECS[self.codec].crf is None:
            raise InputError(f"the codec '{self.codec}' has no quality to choose")
        if not 0 <= self.quality <= CODECS[self.codec].worst_crf:
            raise InputError(f"the quality of {self.codec} runs from 0 to {CODECS[self.codec].worst_crf}")

    def encoder_options(self, frame: av.VideoFrame) -> dict[str, str]:
        """The options for frames like this one."""
        crf = str(CODECS[self.codec].crf if self.quality is None else self.quality)
        if self.codec == "h264":
            parameters = _hdr_parameters(frame, "mastering-display", "cll")
            return {"crf": crf, "preset": self.preset, "x264-params": ":".join(parameters)}
        if self.codec == "hevc":
            parameters = ["log-level=error", *_hdr_parameters(frame, "master-display", "max-cll")]
            return {"crf": crf, "preset": self.preset, "x265-params": ":".join(parameters)}
        if self.codec == "av1":
            return {"crf": crf, "preset": str(_FASTEST_AV1_PRESET - PRESETS.index(self.preset))}
        if self.codec == "prores":
            return {"profile": _PRORES_4444 if "444" in self.pixel_format(frame) else _PRORES_HQ}
        return {"level": "3", "g": "1"}  # FFV1 as archives use it.

    def pixel_format(self, frame: av.VideoFrame) -> str:
        """The frame's own format if the codec has it, else the nearest."""
        own = frame.format.name.replace("yuvj", "yuv")  # The range is a tag of its own.
        offered = [option.name for option in av.Codec(CODECS[self.codec].encoder, "w").video_formats or ()]
        if self.codec == "ffv1" and frame.format.is_rgb:
            return own if own in offered else "gbrp16le" if frame.format.components[0].bits > 8 else "bgra"
        if own in offered and own.startswith("yuv"):
            return own
        chroma = next((kind for kind in ("444", "422") if kind in own), "420")
        depth = "10le" if frame.format.components[0].bits > 8 else ""
        nearest = (f"yuv{chroma}p{depth}", f"yuv{chroma}p10le", f"yuv420p{depth}", "yuv422p10le")
        return next(name for name in nearest if name in offered)


def _hdr_parameters(frame: av.VideoFrame, display_key: str, light_key: str) -> list[str]:
    """HDR10's mastering display and light levels, in the notation that x264 and x265 share."""
    parameters = []
    if display := frame.side_data.get("MASTERING_DISPLAY_METADATA"):
        numbers = struct.unpack_from("20i", bytes(display))  # Ten fractions.
        values = [Fraction(top, bottom or 1) for top, bottom in zip(numbers[::2], numbers[1::2], strict=True)]
        red, green, blue, white = (
            f"({round(x * _CHROMATICITY_UNITS)},{round(y * _CHROMATICITY_UNITS)})"
            for x, y in zip(values[0:8:2], values[1:8:2], strict=True)
        )
        darkest, brightest = (round(nits * _LUMINANCE_UNITS) for nits in values[8:])
        if brightest:
            parameters.append(f"{display_key}=G{green}B{blue}R{red}WP{white}L({brightest},{darkest})")
    if light := frame.side_data.get("CONTENT_LIGHT_LEVEL"):
        brightest_pixel, brightest_frame = struct.unpack_from("2I", bytes(light))
        parameters.append(f"{light_key}={brightest_pixel},{brightest_frame}")
    return parameters


def aac_layout(layout: str) -> str | None:
    """The same channels as AAC names them, or None if it cannot hold them."""
    named = _AAC_LAYOUTS.get(layout, layout)
    return named if named in _PLAIN_AAC_LAYOUTS else None
