"""Opening a local video file, and choosing its picture."""

import struct
import uuid
from pathlib import Path

import av
from av.container import InputContainer

from lgss_jax.errors import InputError

MAX_SIDE = 8192
MAX_PIXELS = MAX_SIDE * MAX_SIDE

# Containers that hold their own data. Playlists, such as HLS, DASH and concat, would open other files.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,nut,dv,rm,ivf,obu,gif,apng,wtv,gxf,"
    "yuv4mpegpipe,h264,hevc,vvc,m4v,vc1,mjpeg,dirac,dnxhd,mp3,wav,flac,aac,ac3,aiff"
)
_STILL = av.stream.Disposition.attached_pic | av.stream.Disposition.timed_thumbnails
_USUAL_FPS = 25.0
# ASF's File Properties Object: its GUID, then the play time in 100 ns, the preroll in ms and the flags.
_ASF_PROPERTIES = uuid.UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
_ASF_TIMES = struct.Struct("<64xQ8xQI")
_ASF_LIVE = 1  # The flag of a broadcast, whose times mean nothing.
_ASF_HEADER_BYTES = 1 << 20


def open_container(path: Path) -> InputContainer:
    """Opens a file of video or sound, or raises an `InputError` that says why it cannot."""
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
    if not path.stat().st_size:
        raise InputError(f"{path}: the file is empty")
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
    try:
        return av.open(path.resolve(), container_options=options)
    except PermissionError:
        raise InputError(f"{path}: permission denied") from None
    except av.FFmpegError as error:
        raise InputError(f"{path}: not a video file, or truncated before its index") from error


def format_name(container: InputContainer) -> str:
    """FFmpeg's name of the family: an MP4 is "mov", and a WebM "matroska"."""
    return container.format.name.split(",")[0]


def main_stream(container: InputContainer, path: Path) -> av.VideoStream:
    """The moving picture, as opposed to cover art."""
    streams = [stream for stream in container.streams.video if not stream.disposition & _STILL]
    if not streams:
        cause = "has sound but no video" if container.streams.audio else "has no video"
        raise InputError(f"{path}: {cause}")
    best = container.streams.best("video")
    stream = next((stream for stream in streams if stream is best), streams[0])
    if stream.cctx is None:
        raise InputError(f"{path}: FFmpeg has no decoder for its video")
    width, height = stream.cctx.width, stream.cctx.height
    if width * height > MAX_PIXELS:
        raise InputError(f"{path}: {width}x{height} is over the limit of {MAX_SIDE}x{MAX_SIDE}")
    return stream


def stated_fps(stream: av.VideoStream) -> float:
    """The header's frame rate, which timestamps may belie."""
    return float(stream.guessed_rate or stream.average_rate or _USUAL_FPS)


def asf_seconds(path: Path) -> float:
    """The length in a WMV file's header, or 0. FFmpeg withholds it just where the file is cut short."""
    with path.open("rb") as file:
        header = file.read(_ASF_HEADER_BYTES)
    place = header.find(_ASF_PROPERTIES)
    if not 0 <= place <= len(header) - _ASF_TIMES.size:
        return 0.0
    play_time, preroll, flags = _ASF_TIMES.unpack_from(header, place)
    return 0.0 if flags & _ASF_LIVE else play_time / 1e7 - preroll / 1e3
