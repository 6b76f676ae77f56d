"""Decoded frames as an encoder should get them: true to the source, or safe for any browser."""

from fractions import Fraction

import av
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc

from lgss_jax.video.codecs import Encoding
from lgss_jax.video.filters import Chain, FrameFilter, quarter_turns, upright
from lgss_jax.video.hdr import HDR_TRANSFERS
from lgss_jax.video.media import FIRST_FIELD
from lgss_jax.video.pictures import Pictures, display_size

# FFmpeg's numbers for colour matrices (AVColorSpace) and for progressive video (AVFieldOrder).
_RGB, _BT709, _UNTAGGED, _BT601 = 0, 1, 2, 6
PROGRESSIVE = 1
_TALLEST_SD = 576  # Players take untagged video for BT.601 up to this height, and for BT.709 above.
_BROWSER_SHORT_SIDE = 480


def _even(side: float) -> int:
    """Subsampled colour needs even sides."""
    return max(2, 2 * round(side / 2))


class Faithful:
    """Keeps values, colour tags, fields and the shape of pixels. It only turns the picture upright."""

    def __init__(self, stream: av.VideoStream, encoding: Encoding) -> None:
        self._stream, self._encoding = stream, encoding
        self._filter = FrameFilter(self._plan)
        self._target: Chain = []
        self.field_order = stream.cctx.field_order
        self.pixel_aspect = Fraction(1)

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        return self._filter(frame)

    def _plan(self, frame: av.VideoFrame) -> Chain:
        self._target = self._target or self._first_plan(frame)  # Later frames may have another size.
        return self._target

    def _first_plan(self, frame: av.VideoFrame) -> Chain:
        if shape := self._stream.sample_aspect_ratio:
            self.pixel_aspect = Fraction(shape.numerator, shape.denominator)
        if quarter_turns(frame) % 2:
            self.pixel_aspect = 1 / self.pixel_aspect
        pixel_format = self._encoding.pixel_format(frame)
        size = f"{_even(frame.width)}:{_even(frame.height)}"
        if self._encoding.codec == "ffv1":
            size = f"{frame.width}:{frame.height}"
        colours = f":out_color_matrix={frame.colorspace}:out_range={frame.color_range}"
        if not pixel_format.startswith("yuv"):
            colours = ""
        elif frame.format.is_rgb or frame.format.has_palette or frame.colorspace == _RGB:
            colours = ":out_color_matrix=bt709:out_range=tv"
        elif self._encoding.codec == "prores":  # It has no full range.
            colours = f":out_color_matrix={frame.colorspace}:out_range=tv"
        fields: Chain = []
        if self.field_order in FIRST_FIELD and not frame.interlaced_frame:  # Only the container says so.
            fields = [("setfield", "tff" if FIRST_FIELD[self.field_order] == "top" else "bff")]
        return [*fields, ("scale", f"{size}:interl=-1{colours}"), ("format", pixel_format), *upright(frame)]


class ForBrowsers:
    """Small, progressive, upright, with square pixels, in 8-bit BT.709 and standard dynamic range."""

    field_order = PROGRESSIVE
    pixel_aspect = Fraction(1)

    def __init__(self, stream: av.VideoStream) -> None:
        self._stream = stream
        self._tone_mapped = Pictures(stream, short_side=_BROWSER_SHORT_SIDE)
        self._filter = FrameFilter(self._plan)
        self._size = ""

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        if frame.color_trc in HDR_TRANSFERS:
            frame = av.VideoFrame.from_ndarray(self._tone_mapped(frame), "rgb24")
            self._size = self._size or f"{_even(frame.width)}:{_even(frame.height)}"
        elif frame.colorspace == _UNTAGGED:
            frame.colorspace = _BT709 if frame.height > _TALLEST_SD else _BT601
        frame = self._filter(frame)
        frame.color_range, frame.color_trc = ColorRange.MPEG, ColorTrc.BT709
        if frame.color_primaries != ColorPrimaries.BT2020:  # Wide colours are left for the browser to map.
            frame.color_primaries = ColorPrimaries.BT709
        return frame

    def _plan(self, frame: av.VideoFrame) -> Chain:
        width, height = display_size(frame, self._stream)
        scale = min(1, _BROWSER_SHORT_SIDE / min(width, height))
        self._size = self._size or f"{_even(width * scale)}:{_even(height * scale)}"
        one_field = [("field", "")] if frame.interlaced_frame else []
        return [
            *one_field,
            ("setfield", "prog"),
            ("scale", f"{self._size}:out_color_matrix=bt709:out_range=tv"),
            ("format", "yuv420p"),
            *upright(frame),
        ]
