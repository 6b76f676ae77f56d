"""Opening a video file to write, and encoding generated frames."""

import contextlib
import errno
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from jaxtyping import Float, UInt8

from lgss_jax.errors import InputError
from lgss_jax.support.files import atomic_path

MUXERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS, errno.ENAMETOOLONG)


@contextlib.contextmanager
def open_output(path: Path, source: Path) -> Iterator[OutputContainer]:
    """A new file made from `source`. FFmpeg's errors become an `OSError` or an `InputError`."""
    kind = MUXERS[path.suffix]
    # With its index first, a file plays while it downloads.
    options = {"movflags": "faststart"} if kind in ("mp4", "mov") else {}
    try:
        with av.open(path.resolve(), "w", kind, container_options=options) as container:
            yield container
    except av.FFmpegError as error:
        if error.errno in _DISK_ERRORS:
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise InputError(f"{source}: FFmpeg could not write it as {path.suffix}: {error.strerror}") from error


def write_video(
    path: Path,
    frames: Iterable[UInt8[np.ndarray, "height width 3"]],
    fps: int = 24,
    *,
    sound: Float[np.ndarray, " sample"] | None = None,
    sample_rate: int = 16_000,
    **options: str,
) -> None:
    """Writes RGB frames as H.264, with x264's `options`."""
    frames = iter(frames)
    first = next(frames)
    with atomic_path(path) as scratch, open_output(scratch, path) as container:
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
