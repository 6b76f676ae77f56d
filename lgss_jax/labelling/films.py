"""A video as the review page needs it."""

import concurrent.futures
import dataclasses
import functools
import threading
from pathlib import Path
from typing import Any

import numpy as np

from lgss_jax.exports.clips import write_clips
from lgss_jax.features.extraction import Footage
from lgss_jax.scenes.corrections import Corrections
from lgss_jax.scenes.decisions import Labels
from lgss_jax.segmentation import segment

_PROXY_HEIGHT = 480


@dataclasses.dataclass(frozen=True)
class ReviewedFilm:
    footage: Footage
    thumbnails: list[bytes]
    scores: list[float] | None
    predicted: list[bool] | None

    def as_record(self) -> dict[str, Any]:
        return {
            "frames": self.footage.shots[:, 0].tolist(),
            "edges": np.append(self.footage.times[:, 0], self.footage.times[-1, 1]).round(4).tolist(),
            "scores": self.scores,
            "predicted": self.predicted,
            # Browsers disagree on where the clock of such a file starts.
            "needs_proxy": abs(self.footage.origin) > 0.1,
        }

    @functools.cached_property
    def proxy(self) -> concurrent.futures.Future[Path]:
        """A copy that any browser plays, made in the background the first time and then cached."""
        path, done = self.footage.cache.folder / "proxy.mp4", concurrent.futures.Future[Path]()

        def encode() -> None:
            try:
                if not path.exists():
                    whole = np.array([[0, self.footage.shots[-1, 1]]])
                    write_clips(
                        self.footage,
                        whole,
                        [path],
                        {"preset": "ultrafast", "crf": "26", "g": "24"},
                        _PROXY_HEIGHT,
                    )
                done.set_result(path)
            except Exception as error:
                done.set_exception(error)

        threading.Thread(target=encode, daemon=True).start()
        return done


def open_film(video: str | Path, labels: Labels, *, blind: bool = False, **options: Any) -> ReviewedFilm:
    """`options` are those of `segment`. A blind film carries no predictions at all."""
    found = Footage(video)
    footage = Footage(video, Corrections.stored(labels, found.cache.content_id, "").mend(found.shots))
    if blind:
        return ReviewedFilm(footage, footage.thumbnails(), None, None)
    film = segment(video, shots=footage.shots, **options).film
    return ReviewedFilm(
        footage,
        footage.thumbnails(),
        np.round(np.asarray(film.scores), 4).tolist(),
        np.asarray(film.prediction).tolist(),
    )
