"""A video's sound, lined up with its frames."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import av
import numpy as np
from jaxtyping import Float

from lgss_jax.video.container import open_container

_DRIFT_SECONDS = 0.03  # Timestamps that stray less from the count of samples are only rounded.
_RESTART_SECONDS = 1.0  # A clock that goes back further has restarted, as where two recordings were joined.
_JOINED_SECONDS = 0.5
_PRE_ROLL_SECONDS = 2.0  # Longer than any packet, and than the decoder needs to settle.


class _Piece(NamedTuple):
    position: int
    samples: Float[np.ndarray, "channel sample"]


class Sound(contextlib.AbstractContextManager["Sound"]):
    """Reads a sound track forwards. Time 0 is the timestamp `origin`; gaps read as silence.

    `track` counts the file's sound tracks from 0; by default it is the main one. With `skips`, what lies
    between reads is not decoded, at the cost that the samples may shift by the rounding of a timestamp.
    """

    def __init__(
        self,
        path: Path,
        origin: float,
        rate: int,
        layout: str = "mono",
        track: int | None = None,
        *,
        skips: bool = False,
    ) -> None:
        self.rate, self.layout, self._origin = rate, layout, origin
        self._container = open_container(path)
        tracks = self._container.streams.audio
        stream = self._container.streams.best("audio") if track is None else tracks[track]
        self.exists = stream is not None and stream.cctx is not None
        self._channels = av.AudioLayout(layout).nb_channels
        self._skips, self._needed_from = skips, -math.inf
        self._pieces = (
            self._decode(stream) if self.exists and isinstance(stream, av.AudioStream) else iter(())
        )
        self._piece = next(self._pieces, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()

    def read(self, start: float, end: float) -> Float[np.ndarray, "channel sample"]:
        """The samples between two times."""
        if self._skips:
            self._needed_from = start - _PRE_ROLL_SECONDS
        first, stop = round(start * self.rate), round(end * self.rate)
        samples = np.zeros((self._channels, max(stop - first, 0)), np.float32)
        while self._piece:
            at, piece = self._piece
            low, high = max(first, at), min(stop, at + piece.shape[1])
            if low < high:
                samples[:, low - first : high - first] = piece[:, low - at : high - at]
            if at + piece.shape[1] > stop:
                break
            self._piece = next(self._pieces, None)
        return samples

    def _decode(self, stream: av.AudioStream) -> Iterator[_Piece]:
        """Frames that follow each other are resampled together, which halves the cost of reading."""
        resampler, waiting, waiting_kind = av.AudioResampler(), av.AudioFifo(), None
        position, waiting_length = 0, 0.0  # In samples of the output.

        def resample_waiting() -> Iterator[_Piece]:
            nonlocal position, waiting_length
            if joined := waiting.read():
                joined.pts = None
                for piece in resampler.resample(joined):
                    yield _Piece(position, piece.to_ndarray())
                    position += piece.samples
            waiting_length = 0.0

        for frame, seconds in self._frames(stream):
            kind = (frame.format.name, frame.layout.name, frame.sample_rate)
            drift = 0.0 if seconds is None else abs(seconds - (position + waiting_length) / self.rate)
            jumps = drift > _DRIFT_SECONDS or waiting_kind is None
            if jumps or kind != waiting_kind or waiting_length > _JOINED_SECONDS * self.rate:
                yield from resample_waiting()
            if jumps and seconds is not None:
                position = round(seconds * self.rate)
            if kind != waiting_kind:
                resampler = av.AudioResampler("fltp", self.layout, self.rate)
                waiting, waiting_kind = av.AudioFifo(), kind
            frame.pts = None
            waiting.write(frame)
            waiting_length += frame.samples * self.rate / frame.sample_rate
        yield from resample_waiting()

    def _frames(self, stream: av.AudioStream) -> Iterator[tuple[av.AudioFrame, float | None]]:
        """Each frame with its time from `origin`, on a clock that does not restart."""
        tick, shift, reached = float(stream.time_base), -self._origin, None
        with contextlib.suppress(av.FFmpegError):
            for packet in self._container.demux(stream):
                if packet.pts is not None:
                    start = packet.pts * tick + shift
                    if reached is not None and start < reached - _RESTART_SECONDS:
                        shift, start = shift + reached - start, reached
                    reached = start + (packet.duration or 0) * tick
                    if reached < self._needed_from:
                        continue
                try:
                    frames = packet.decode()
                except av.FFmpegError:  # A damaged packet becomes a gap.
                    continue
                for frame in frames:
                    seconds = frame.time
                    yield frame, None if seconds is None else seconds + shift
