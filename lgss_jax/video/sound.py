"""A video's sound, lined up with its frames."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from jaxtyping import Float

from lgss_jax.video.source import open_container

_DRIFT_SECONDS = 0.03


class Sound(contextlib.AbstractContextManager["Sound"]):
    """Reads the main sound track forwards. Time 0 is the timestamp `origin`; gaps read as silence."""

    def __init__(self, path: Path, origin: float, rate: int, layout: str = "mono") -> None:
        self.rate, self._layout, self._origin = rate, layout, origin
        self._container = open_container(path)
        self._stream = self._container.streams.best("audio") if self._container.streams.audio else None
        self.exists = self._stream is not None and self._stream.cctx is not None
        self._channels = av.AudioLayout(layout).nb_channels
        self._pieces = self._decode() if self.exists else iter(())
        self._piece = next(self._pieces, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()

    def read(self, start: float, end: float) -> Float[np.ndarray, "channel sample"]:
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

    def _decode(self) -> Iterator[tuple[int, np.ndarray]]:
        resampler: Any = None
        kind, position, restarts = None, None, 0.0
        for frame in self._frames():
            if kind != (kind := (frame.format.name, frame.layout.name, frame.sample_rate)):
                resampler = av.AudioResampler("fltp", self._layout, self.rate)
            if frame.time is not None:
                due = (frame.time - self._origin) * self.rate + restarts
                if position is not None and due < position - self.rate:
                    restarts += position - due  # The clock restarted, as where two recordings were joined.
                elif position is None or abs(due - position) > _DRIFT_SECONDS * self.rate:
                    position = round(due)
            frame.pts = None
            for piece in resampler.resample(frame):
                yield position or 0, piece.to_ndarray()
                position = (position or 0) + piece.samples

    def _frames(self) -> Iterator[av.AudioFrame]:
        with contextlib.suppress(av.FFmpegError):
            for packet in self._container.demux(self._stream):
                with contextlib.suppress(av.FFmpegError):  # A damaged packet becomes a gap.
                    yield from packet.decode()
