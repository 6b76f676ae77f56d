"""Which subtitle files belong to which video, judged by their names."""

import functools
import re
import time
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from lgss_jax.support.inputs import VIDEO_SUFFIXES

SUBTITLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")

_COARSEST_CLOCK_SECONDS = 2  # That of FAT disks.
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}([-_][a-z0-9]{2,4}){0,2}")
# Sequels and parts, which look like language codes. In lower case, "vi" is Vietnamese.
_PART_NUMBER = re.compile(r"VI|(?i:ii|iii|iv|vii|ix|xi|xii|one|two|six|ten)")
_TAG_WORDS = """
afrikaans albanian arabic armenian basque bengali bosnian brazilian bulgarian cantonese castilian catalan
chinese croatian czech danish dutch english estonian farsi filipino finnish flemish french galician georgian
german greek gujarati hebrew hindi hungarian icelandic indonesian irish italian japanese kannada kazakh korean
kurdish latin latvian lithuanian macedonian malay malayalam mandarin marathi mongolian nepali norwegian
persian polish portuguese punjabi romanian russian serbian sinhala slovak slovenian spanish swahili swedish
tagalog tamil telugu thai turkish ukrainian urdu vietnamese welsh
dansk deutsch español espanol français francais italiano magyar nederlands norsk polski português portugues
suomi svenska türkçe русский 中文 日本語 한국어
american auto canadian captions default european forced foreign full orig original simplified subs subtitles
traditional
"""
_TAGS = frozenset(_TAG_WORDS.split())


def subtitle_files(video: Path) -> list[Path]:
    """The subtitle files beside a video or, for a link that has none, beside the file that it leads to."""
    found = _beside(video)
    return _beside(video.resolve()) if not found and video.is_symlink() else found


def tags_of(file: Path, video: Path) -> str:
    """The languages and flags in the name of one of a video's subtitle files, such as "German.forced"."""
    own_names = {_folded(name) for path in (video, video.resolve()) for name in (path.name, path.stem)}
    name = file.stem
    while name and _folded(name) not in own_names:
        name = name.rpartition(".")[0]
    return file.stem[len(name) + 1 :]


def _beside(video: Path) -> list[Path]:
    """A folder is listed once for all its videos, until it changes."""
    folder, suffixes = video.parent.absolute(), VIDEO_SUFFIXES | {video.suffix.lower()}
    status = folder.stat()
    just_changed = abs(time.time() - status.st_ctime) < _COARSEST_CLOCK_SECONDS
    if just_changed:  # Another change might get the same date.
        return sidecars_in(folder, suffixes).get(video.name, [])
    return _remembered_sidecars(folder, suffixes, status.st_mtime_ns, status.st_ctime_ns).get(video.name, [])


@functools.lru_cache(32)
def _remembered_sidecars(folder: Path, suffixes: frozenset[str], *_dates: int) -> dict[str, list[Path]]:
    return sidecars_in(folder, suffixes)


def sidecars_in(folder: Path, video_suffixes: frozenset[str] = VIDEO_SUFFIXES) -> dict[str, list[Path]]:
    """The subtitle files of a folder's videos, by the video's file name.

    Those of `film.mp4` are `film.srt` and `film.mp4.srt`, with any languages and flags before the ending:
    `film.en.vtt`, `film.German.forced.srt`. A file that fits two videos goes to the one with the longer name.
    """
    files = sorted(folder.iterdir())
    videos: dict[str, list[str]] = defaultdict(list)
    for file in files:
        if file.suffix.lower() in video_suffixes:
            for name in {_folded(file.name), _folded(file.stem)}:
                videos[name].append(file.name)
    found = defaultdict(list)
    for file in files:
        if file.suffix.lower() in SUBTITLE_SUFFIXES:
            for video in _owners(file.stem, videos):
                found[video].append(file)
    return dict(found)


def _owners(name: str, videos: Mapping[str, list[str]]) -> list[str]:
    while _folded(name) not in videos:
        name, dot, tag = name.rpartition(".")
        if not dot or not _is_tag(tag):
            return []
    return videos[_folded(name)]


def _is_tag(text: str) -> bool:
    """Such as "en", "pt-BR" or "English (SDH)"."""
    if _PART_NUMBER.fullmatch(text) or f".{text.lower()}" in VIDEO_SUFFIXES:
        return False
    if _LANGUAGE_CODE.fullmatch(text.lower()):
        return True
    words = re.findall(r"[^\W_]+", _folded(text))
    is_known = [word in _TAGS for word in words]
    return any(is_known) and all(word in _TAGS or _LANGUAGE_CODE.fullmatch(word) for word in words)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
