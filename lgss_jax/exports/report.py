"""The HTML report of one film's shots or scenes."""

import base64
import hashlib
import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from jaxtyping import Float

from lgss_jax.exports.clips import planned_clips
from lgss_jax.exports.cutlist import Cutlist, Piece
from lgss_jax.exports.pages import render
from lgss_jax.film import Film
from lgss_jax.video.codecs import Encoding

_SCRIPT = Path(__file__).with_name("report.js")
_SHOTS_COMPARED = 4  # On each side of a cut.
_INTO_FRAME = 0.25  # A seek to a frame's very start may show the one before, so aim this far into it.


class _Card(NamedTuple):
    """A piece as the page shows it. `clip` is its file's address, which starts at `clip_start`."""

    piece: Piece
    changes: dict[str, float | None]
    clip: str
    clip_start: float


def modality_changes(film: Film, modality: str) -> Float[np.ndarray, " cut"]:
    """For each cut, the share of the film's cuts across which the modality changes less. NaN if missing.

    The measure is the mean and the largest cosine between the shots before and those after.
    """
    from lgss_jax.scenes.similarity import REACH, modality_bands, patches

    before, after = slice(REACH - _SHOTS_COMPARED, REACH), slice(REACH, REACH + _SHOTS_COMPARED)
    cosines = patches(modality_bands(film, modality)[0])[:-1, before, after].reshape(-1, _SHOTS_COMPARED**2)
    known = ~np.isnan(cosines).all(axis=1)
    change = -np.nanmean(cosines[known], axis=1) - np.nanmax(cosines[known], axis=1)
    shares = np.full(len(cosines), np.nan)
    shares[known] = np.searchsorted(np.sort(change), change) / max(len(change) - 1, 1)
    return shares


def _all_changes(film: Film) -> dict[str, Float[np.ndarray, " cut"]]:
    from lgss_jax.scenes.similarity import content_modalities

    return {name: modality_changes(film, name) for name in content_modalities(film)}


def as_html(cutlist: Cutlist, folder: Path, encoding: Encoding, trim_transitions: bool) -> str:
    """A page for `folder`. It plays the video or the clips if it finds them, and needs neither."""
    film = cutlist.scenes.film if cutlist.scenes else None
    changes = _all_changes(film) if film and film.features else {}
    clips = planned_clips(cutlist, encoding, trim_transitions) if cutlist.video else {}
    outputs = f"{cutlist.source.stem}.{cutlist.kind}s"

    def card(piece: Piece) -> _Card:
        shares = {name: shares[piece.first_shot - 1] for name, shares in changes.items() if piece.first_shot}
        known = {name: None if np.isnan(share) else float(share) for name, share in shares.items()}
        if not cutlist.video or piece not in clips:
            return _Card(piece, known, "", piece.start)
        start = float(cutlist.video.frame_times[clips[piece].first_frame])
        return _Card(piece, known, _address(Path(f"{outputs}.clips") / clips[piece].path), start)

    video = cutlist.video_path
    places = [Path(os.path.relpath(video, folder)), Path(video.name), Path(f"{outputs}.mp4")]
    script = _SCRIPT.read_text(encoding="utf-8")
    return render(
        "report.html",
        kind=cutlist.kind,
        name=cutlist.media.name,
        cards=[card(piece) for piece in cutlist.pieces],
        starts=cutlist.shot_starts.tolist(),
        scores=[None, *cutlist.record["scores"]] if film else [piece.score for piece in cutlist.pieces],
        modalities=list(changes),
        assumes_rate=film is not None and film.times is None and film.fps is None,
        thumbnails=cutlist.thumbnails if cutlist.video else None,
        lead=cutlist.media.lead,
        nudge=_INTO_FRAME / cutlist.media.fps,
        videos=list(dict.fromkeys(map(_address, places))),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _address(relative: Path) -> str:
    return quote(os.fsencode(relative.as_posix()))
