"""Recovering a transcript from release 0.1, whose index merged it with the subtitles and kept no times."""

import contextlib
import glob
import hashlib
import json
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lgss_jax.errors import InputError
from lgss_jax.retrieval.index_file import Transcript
from lgss_jax.retrieval.lines import Line
from lgss_jax.retrieval.transcription import no_longer_than_spoken
from lgss_jax.retrieval.words import split_words
from lgss_jax.support.cache import cache_folder
from lgss_jax.support.progress import log
from lgss_jax.support.text_rows import read_text
from lgss_jax.video.container import open_container
from lgss_jax.video.sidecars import SUBTITLE_SUFFIXES

_TRANSCRIBER = "release 0.1"  # No checkpoint is called so, so `--transcribe` makes a new transcript.


def recover_transcript(
    video: Path, content: str, scene_texts: Sequence[Line], subtitles: Sequence[Line]
) -> Transcript | None:
    """The transcript from the cache or, if that is gone, the stored words that no subtitle accounts for."""
    if cached := _cached_lines(content):
        return Transcript(_TRANSCRIBER, cached)
    with open_container(video) as container:
        if not container.streams.audio:
            return None
    written = _words_beside(video) | {word for line in subtitles for word in split_words(line.text)}
    rests = (_without(subtitles, scene) for scene in scene_texts)
    lines = [rest for rest in rests if not written.issuperset(split_words(rest.text))]
    if not lines:
        return None
    log.warning("%s: kept words that are in no subtitle, without their times; --transcribe times them", video)
    return Transcript(_TRANSCRIBER, lines)


def _cached_lines(content: str) -> list[Line]:
    key = hashlib.sha256(repr(("transcript",)).encode()).hexdigest()[:32]
    try:
        with np.load(cache_folder() / "videos-v1" / content / f"{key}.npz", allow_pickle=False) as arrays:
            return [no_longer_than_spoken(Line(*cue)) for cue in json.loads(str(arrays["cues"]))]
    except (OSError, zipfile.BadZipFile, EOFError, KeyError, ValueError):
        return []


def _without(subtitles: Sequence[Line], scene: Line) -> Line:
    text = scene.text
    for line in subtitles:
        if line.end >= scene.start and line.start <= scene.end:
            text = f" {text} ".replace(f" {line.text} ", " ", 1).strip()
    return scene._replace(text=text)


def _words_beside(video: Path) -> set[str]:
    """All that the release may have taken for speech, such as markup or a sequel's subtitles."""
    words: set[str] = set()
    for file in video.parent.glob(f"{glob.escape(video.stem)}.*"):
        if file.suffix.lower() in SUBTITLE_SUFFIXES:
            with contextlib.suppress(InputError, OSError):
                words.update(split_words(read_text(file)))
    return words
