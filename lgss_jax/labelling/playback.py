"""What a browser needs to show the right frame: facts about the file, and a copy where those fall short."""

import threading
from typing import Literal, TypedDict

import av
import numpy as np

from lgss_jax.exports.clips import write_browser_copy
from lgss_jax.features.extraction import Footage
from lgss_jax.support.progress import log
from lgss_jax.video.container import format_name, main_stream, open_container

_COPY_NAME = "browser-copy-v2.mp4"
_CLOCK_TOLERANCE_SECONDS = 0.001
_WEBM_CODECS = ("vp8", "vp9", "av1")
# A browser that lacks a sound codec plays the picture in silence and reports nothing, so the page asks first.
_SOUND_TYPES = {
    "aac": 'audio/mp4; codecs="mp4a.40.2"',
    "ac3": 'audio/mp4; codecs="ac-3"',
    "eac3": 'audio/mp4; codecs="ec-3"',
    "flac": "audio/flac",
    "mp3": "audio/mpeg",
    "opus": 'audio/webm; codecs="opus"',
    "vorbis": 'audio/webm; codecs="vorbis"',
}
_UNKNOWN_SOUND = "audio/x-unknown"


class Playback(TypedDict):
    """How a browser can play the file itself.

    Attributes:
      clock: Every browser finds a frame of a "plain" file by its time. Only Chromium does so in a "shifted"
        one, which starts off zero, was trimmed by an edit list, or is Matroska. None does in a "broken" one,
        whose timestamps are missing or jump.
      origin: The first frame's timestamp.
      sound: The media type of the first sound track, if there is one.
      aspect: The picture's width over its height, as it is shown.
    """

    clock: Literal["plain", "shifted", "broken"]
    origin: float
    sound: str | None
    aspect: float


def playback_of(footage: Footage) -> Playback:
    with open_container(footage.path) as container:
        stream, tracks = main_stream(container, footage.path), container.streams.audio
        sound = None
        if tracks:
            codec = tracks[0].cctx.codec.canonical_name if tracks[0].cctx else ""
            sound = _SOUND_TYPES.get(codec, _UNKNOWN_SOUND)
        is_matroska = (
            format_name(container) == "matroska" and stream.cctx.codec.canonical_name not in _WEBM_CODECS
        )
        is_trimmed = (next(container.demux(stream)).pts or 0) < 0

    clock: Literal["plain", "shifted", "broken"] = "plain"
    if is_matroska or is_trimmed or abs(footage.origin) > _CLOCK_TOLERANCE_SECONDS:
        clock = "shifted"
    by_stamps = footage.detected.stamps - footage.origin
    if not np.allclose(by_stamps, footage.detected.frame_times[:-1], rtol=0, atol=_CLOCK_TOLERANCE_SECONDS):
        clock = "broken"
    media = footage.media
    aspect = media.width * media.pixel_aspect / media.height
    return {"clock": clock, "origin": footage.origin, "sound": sound, "aspect": aspect}


class CopyStatus(TypedDict):
    state: Literal["absent", "working", "ready", "failed"]
    error: str


class BrowserCopy:
    """A cached copy that any browser plays, whose clock starts at the first frame."""

    def __init__(self, footage: Footage) -> None:
        self.path = footage.cache.folder / _COPY_NAME
        self._footage = footage
        self._working = threading.Lock()
        self._error = ""

    def status(self) -> CopyStatus:
        if self._working.locked():
            return {"state": "working", "error": ""}
        if self.path.is_file():
            return {"state": "ready", "error": ""}
        return {"state": "failed" if self._error else "absent", "error": self._error}

    def start(self, *, again: bool = False) -> None:
        """Makes it in the background, unless that has begun. `again` replaces one that does not play."""
        if (again or not self.path.is_file()) and self._working.acquire(blocking=False):
            threading.Thread(target=self._write, daemon=True).start()

    def _write(self) -> None:
        self._error = "the conversion stopped unexpectedly; see the server's output"
        try:
            self.path.unlink(missing_ok=True)
            write_browser_copy(self._footage, self.path)
            self._error = ""
        except (ValueError, OSError, av.FFmpegError) as error:
            log.error("Error: %s: could not make a copy for the browser: %s", self._footage.path, error)
            self._error = str(error)
        finally:
            self._working.release()
