"""Encoding generated frames."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import av
import numpy as np
from jaxtyping import Float, UInt8

from lgss_jax.support.files import atomic_path


def write_video(
    path: Path,
    frames: Iterable[UInt8[np.ndarray, "height width 3"]],
    fps: int = 24,
    *,
    sound: Float[np.ndarray, " sample"] | None = None,
    sample_rate: int = 16_000,
    **options: Any,
) -> None:
    """Writes RGB frames as H.264, with x264's `options`."""
    frames = iter(frames)
    first = next(frames)
    with atomic_path(path) as scratch, av.open(scratch, "w") as container:
        stream = container.add_stream("libx264", fps, options={"preset": "veryfast", "crf": "20", **options})
        stream.cctx.height, stream.cctx.width = first.shape[:2]
        if sound is not None:
            track = container.add_stream("aac", sample_rate, layout="mono")
            samples = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "fltp", "mono")
            samples.sample_rate, samples.pts = sample_rate, 0
            container.mux([*track.encode(samples), *track.encode(None)])
        converter = av.video.reformatter.VideoReformatter()
        for pixels in itertools.chain([first], frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            container.mux(stream.encode(converter.reformat(frame, format="yuv420p", threads=1)))
        container.mux(stream.encode(None))
