"""Encoding ranges of a video's frames, with their sound, as files of their own."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.codec.context import Flags
from av.container import OutputContainer
from jaxtyping import Float

from lgss_jax.support.progress import progress_bar
from lgss_jax.video.chosen_frames import chosen_frames
from lgss_jax.video.codecs import AAC_BITS_A_CHANNEL, CODECS, PCM, Encoding, aac_layout
from lgss_jax.video.container import open_container
from lgss_jax.video.conversion import PROGRESSIVE, Faithful, ForBrowsers
from lgss_jax.video.media import Source
from lgss_jax.video.scheduling import priority_kept
from lgss_jax.video.sound import Sound
from lgss_jax.video.source import Video
from lgss_jax.video.writer import open_output

_TICK = Fraction(1, 120_000)  # Every standard frame length is a whole number of these.
_ON_THE_GRID = 0.0011  # Seconds. Matroska rounds times to milliseconds; a clip gets the exact ones back.
_SOUND_FRAMES = 24  # Sound is encoded along with every so many frames.
_USUAL_SAMPLE_RATE = 48_000
_BROWSER_ENCODING = Encoding(quality=26, preset="ultrafast")
_BROWSER_GOP = 24  # Short, so that seeking is quick.


class Clip(NamedTuple):
    path: Path
    first_frame: int
    last_frame: int


class _Track(NamedTuple):
    """A sound track to write: which of the source's, how it is read, and how it is encoded."""

    number: int | None
    read_as: str
    codec: str
    layout: str
    rate: int
    tags: dict[str, str]


def clip_suffix(path: Path, encoding: Encoding) -> str:
    """The codec's usual container; but few programs read PCM from an MP4."""
    suffix = CODECS[encoding.codec].suffix
    has_pcm = any(track.codec == PCM for track in _all_tracks(path, encoding))
    return ".mov" if has_pcm and suffix == ".mp4" else suffix


def encode_clips(source: Source, clips: Sequence[Clip], encoding: Encoding) -> None:
    """Writes clips, which ascend and do not overlap, in one pass and with every sound track."""
    _encode(source, clips, encoding, _all_tracks(source.path, encoding), for_browsers=False)


def encode_for_browsers(source: Source, path: Path) -> None:
    """Writes all frames as a small MP4, with the main sound track in stereo."""
    tracks = (
        [_Track(None, "stereo", "aac", "stereo", _USUAL_SAMPLE_RATE, {})] if source.media.channels else []
    )
    _encode(source, [Clip(path, 0, len(source.stamps) - 1)], _BROWSER_ENCODING, tracks, for_browsers=True)


def _all_tracks(path: Path, encoding: Encoding) -> list[_Track]:
    tracks = []
    with open_container(path) as container:
        for number, stream in enumerate(container.streams.audio):
            if not stream.cctx or not stream.cctx.layout.nb_channels:
                continue
            own, rate = stream.cctx.layout.name, stream.cctx.sample_rate
            tags = {key: value for key, value in stream.metadata.items() if key in ("language", "title")}
            if "name" in stream.metadata:  # So FFmpeg reads a track's title from MOV and MP4.
                tags.setdefault("title", stream.metadata["name"])
            layout = aac_layout(own)
            if CODECS[encoding.codec].sound == PCM or layout is None:
                tracks.append(_Track(number, own, PCM, own, rate, tags))
            else:
                rate = rate if rate in (av.Codec("aac", "w").audio_rates or ()) else _USUAL_SAMPLE_RATE
                tracks.append(_Track(number, own, "aac", layout, rate, tags))
    return tracks


def _encode(
    source: Source, clips: Sequence[Clip], encoding: Encoding, tracks: list[_Track], for_browsers: bool
) -> None:
    os.environ.setdefault("SVT_LOG", "1")  # The AV1 encoder's only way to keep to its errors.
    wanted = [frame for clip in clips for frame in range(clip.first_frame, clip.last_frame + 1)]
    with contextlib.ExitStack() as stack:
        video = stack.enter_context(Video(source.path))
        sounds = [
            stack.enter_context(
                Sound(source.path, source.origin, track.rate, track.read_as, track.number, skips=True)
            )
            for track in tracks
        ]
        advance = stack.enter_context(progress_bar(f"Encoding {source.path.name}", len(wanted)))
        decoded = stack.enter_context(contextlib.closing(chosen_frames(video, wanted, source.stamps)))
        convert = ForBrowsers(video.stream) if for_browsers else Faithful(video.stream, encoding)
        frames = (convert(frame) for _, frame in decoded)
        for clip in clips:
            times = source.frame_times[clip.first_frame : clip.last_frame + 2]
            head = next(frames)
            with open_output(clip.path, source.path) as file:
                picture = _add_picture(file, head, convert, encoding, source.media.rate)
                if for_browsers:
                    picture.cctx.gop_size = _BROWSER_GOP
                elif timecode := source.media.timecode_at(times[0]):
                    file.metadata["timecode"] = timecode
                writers = [_SoundWriter(file, *pair) for pair in zip(tracks, sounds, strict=True)]
                with priority_kept():
                    file.start_encoding()
                own = itertools.chain([head], itertools.islice(frames, clip.last_frame - clip.first_frame))
                _write(file, picture, own, times, writers, advance)


def _add_picture(
    file: OutputContainer,
    frame: av.VideoFrame,
    convert: Faithful | ForBrowsers,
    encoding: Encoding,
    rate: Fraction,
) -> av.VideoStream:
    """A stream for frames like this one, with its tags."""
    stream = file.add_stream(CODECS[encoding.codec].encoder, rate, encoding.encoder_options(frame))
    assert isinstance(stream, av.VideoStream)
    encoder = stream.cctx
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, frame.format.name
    stream.time_base = encoder.time_base = _TICK
    encoder.sample_aspect_ratio = convert.pixel_aspect
    encoder.thread_type = "AUTO"
    encoder.colorspace, encoder.color_range = frame.colorspace, frame.color_range
    encoder.color_primaries, encoder.color_trc = frame.color_primaries, frame.color_trc
    encoder.chroma_sample_location = frame.chroma_location
    encoder.field_order = convert.field_order if frame.interlaced_frame else PROGRESSIVE
    if frame.interlaced_frame:
        encoder.flags |= Flags.interlaced_dct | Flags.interlaced_me
    if encoding.codec == "hevc":
        encoder.codec_tag = "hvc1"  # Apple's programs open no other.
    return stream


class _SoundWriter:
    def __init__(self, file: OutputContainer, track: _Track, sound: Sound) -> None:
        stream = file.add_stream(track.codec, track.rate, layout=track.layout)
        assert isinstance(stream, av.AudioStream)
        stream.metadata.update(track.tags)
        if track.codec == "aac":
            stream.cctx.bit_rate = AAC_BITS_A_CHANNEL * stream.cctx.layout.nb_channels
        self._file, self._stream, self._track, self._sound = file, stream, track, sound
        self._written = 0

    def write(self, start: float, end: float) -> None:
        samples = self._sound.read(start, end)
        if samples.size:
            piece = av.AudioFrame.from_ndarray(samples, "fltp", self._track.layout)
            piece.sample_rate, piece.pts = self._track.rate, self._written
            self._written += piece.samples
            self._file.mux(self._stream.encode(piece))

    def finish(self) -> None:
        self._file.mux(self._stream.encode(None))


def _write(
    file: OutputContainer,
    picture: av.VideoStream,
    frames: Iterator[av.VideoFrame],
    times: Float[np.ndarray, " frame+1"],
    sounds: list[_SoundWriter],
    advance: Callable[[], None],
) -> None:
    ticks = _ticks(times, float(picture.cctx.framerate))
    lengths = {start: end - start for start, end in itertools.pairwise(ticks)}

    def encode(frame: av.VideoFrame | None) -> None:
        for packet in picture.encode(frame):
            packet.duration = lengths[packet.pts or 0]
            file.mux(packet)

    for index, frame in enumerate(frames):
        frame.pts, frame.time_base = ticks[index], _TICK
        frame.pict_type = av.video.frame.PictureType.NONE  # The encoder places its own keyframes.
        encode(frame)
        if index % _SOUND_FRAMES == 0:
            for sound in sounds:
                sound.write(times[index], times[min(index + _SOUND_FRAMES, len(times) - 1)])
        advance()
    encode(None)
    for sound in sounds:
        sound.finish()


def _ticks(times: Float[np.ndarray, " frame+1"], fps: float) -> list[int]:
    seconds = times - times[0]
    grid = np.round(seconds * fps) / fps
    if np.abs(seconds - grid).max() <= 2 * _ON_THE_GRID and (np.diff(grid) > 0).all():
        seconds = grid
    return np.round(seconds / float(_TICK)).astype(int).tolist()
