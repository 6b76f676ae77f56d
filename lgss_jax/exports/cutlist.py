"""Shots or scenes in the one form that every export reads."""

import dataclasses
import functools
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from lgss_jax.errors import InputError
from lgss_jax.film import ASSUMED_FPS, Film
from lgss_jax.shots.transitions import Record, Shots
from lgss_jax.support.inputs import VIDEO_SUFFIXES
from lgss_jax.support.timecode import standard_rate
from lgss_jax.video.media import Media, Source
from lgss_jax.video.pictures import read_pictures
from lgss_jax.video.subtitles import Cue, video_cues

if TYPE_CHECKING:  # It imports JAX, which the exports of shots do without.
    from lgss_jax.segmentation import Scenes

# Feature files of the first release hold the mean rate, which dropped frames pull below the nominal one.
_MEAN_RATE_TOLERANCE = 0.03


class Piece(NamedTuple):
    """A shot or a scene. `transition` and `score` are of the cut that opens it."""

    number: int
    title: str
    first_shot: int
    last_shot: int
    first_frame: int
    last_frame: int
    start: float
    end: float
    transition: str | None
    score: float | None


@dataclasses.dataclass(frozen=True, eq=False)
class Cutlist:
    """A film's pieces.

    Attributes:
      kind: "shot" or "scene".
      source: The video or feature file that was given. Outputs are named after it.
      record: What `--json` prints.
      video: The pass over the video, unless the source is a feature file.
    """

    kind: str
    source: Path
    record: Record
    pieces: list[Piece]
    shots: Int[np.ndarray, "shot 2"]
    media: Media
    video: Shots | None
    scenes: "Scenes | None" = None

    @property
    def video_path(self) -> Path:
        """Where the video is. That of a feature file is taken to lie beside it."""
        return self.source.with_name(Path(self.media.name).name or self.source.stem)

    @property
    def shot_starts(self) -> Float[np.ndarray, " shot"]:
        return np.array([shot["start"] for shot in self.record["shots"]])

    def require_video(self) -> Shots:
        if self.video is None:
            raise InputError(f"{self.source}: this needs the video, not its features")
        return self.video

    def as_source(self) -> Source:
        return self.require_video().as_source()

    def label(self, piece: Piece) -> str:
        """Such as "scene-007": it sorts by name."""
        digits = max(3, len(str(self.pieces[-1].number)))
        return f"{self.kind}-{piece.number:0{digits}d}"

    @property
    def cues(self) -> list[Cue]:
        """The video's subtitles."""
        if self.scenes and self.scenes.footage:
            return self.scenes.footage.soundtrack.cues
        return video_cues(self.source, self.require_video().origin)

    @functools.cached_property
    def thumbnails(self) -> list[bytes]:
        """A small JPEG of each shot's middle frame."""
        if self.scenes and self.scenes.footage:
            return self.scenes.footage.thumbnails()
        from lgss_jax.features.modalities import THUMBNAIL

        video, middles = self.require_video(), self.shots.sum(axis=1) // 2
        pictures = read_pictures(self.source, middles.tolist(), video.stamps, video.bars, crop=video.crop)
        return [np.asarray(THUMBNAIL.describe([[picture]])[0]).tobytes() for _, picture in pictures]


def cutlist_of(result: "Shots | Scenes") -> Cutlist:
    return _of_shots(result) if isinstance(result, Shots) else _of_scenes(result)


def _of_shots(shots: Shots) -> Cutlist:
    record = shots.as_record()
    openings: list[Record] = [{}, *record["transitions"]]
    pieces = [
        Piece(
            number=number,
            title=f"Shot {number}",
            first_shot=number,
            last_shot=number,
            transition=opening.get("kind"),
            score=opening.get("confidence"),
            **shot,
        )
        for number, (shot, opening) in enumerate(zip(record["shots"], openings, strict=True))
    ]
    return Cutlist("shot", Path(shots.video), record, pieces, shots.spans, shots.media, shots)


def _of_scenes(scenes: "Scenes") -> Cutlist:
    film, footage, record = scenes.film, scenes.footage, scenes.as_record()
    scores = [None, *record["scores"]]
    pieces = [
        Piece(number=number, score=scores[scene["first_shot"]], **scene)
        for number, scene in enumerate(record["scenes"], start=1)
    ]
    if footage:
        return Cutlist(
            "scene", footage.path, record, pieces, film.shots, footage.media, footage.detected, scenes
        )
    source = Path(film.source).with_name(f"{film.name}.npz")
    return Cutlist("scene", source, record, pieces, film.shots, _media_of(film, source), None, scenes)


def _media_of(film: Film, source: Path) -> Media:
    """What a feature file says of its video. A plain one says little, so a namesake beside it may help."""
    if film.media:
        try:
            return Media.from_json(film.media)
        except ValueError as error:
            raise film.error("its facts about the video, 'meta/media', are damaged") from error
    namesakes = (source.with_suffix(suffix) for suffix in sorted(VIDEO_SUFFIXES))
    name = next((path.name for path in namesakes if path.is_file()), film.name)
    fps = float(standard_rate(film.fps or ASSUMED_FPS, _MEAN_RATE_TOLERANCE))
    return Media(name, fps, duration=float(film.edges[-1]), channels=(2,))
