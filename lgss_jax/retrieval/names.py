"""Short names for a library's videos, which tell them apart without giving away where they lie."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePath
from typing import Self

from lgss_jax.errors import InputError
from lgss_jax.retrieval.index_file import Entry

_MOST_SUGGESTIONS = 3


class VideoNames:
    """A video's name is its file's, after as many folders as set it apart: `day1/clip001.mp4`.

    Args:
      found_at: Where each was met, if that may have been a link in another folder.
    """

    def __init__(self, paths: Sequence[str], index: Path, found_at: Sequence[str] = ()) -> None:
        self._paths, self._index, self._found_at = paths, index, found_at or paths

    @classmethod
    def of(cls, entries: Sequence[Entry], index: Path) -> Self:
        return cls([entry.path for entry in entries], index, [entry.found_at for entry in entries])

    @cached_property
    def names(self) -> list[str]:
        endings = [list(_endings(path)) for path in self._paths]
        counts = Counter(ending for own in endings for ending in own)
        return [next((ending for ending in own if counts[ending] == 1), own[-1]) for own in endings]

    @cached_property
    def stems(self) -> list[str]:
        """The names without their suffix, unless that is all that tells two apart."""
        stems = [_without_suffix(name) for name in self.names]
        is_plain = [self._by_ending[_normal(stem)] == [video] for video, stem in enumerate(stems)]
        return [
            stem if plain else name for stem, name, plain in zip(stems, self.names, is_plain, strict=True)
        ]

    def find(self, name: str | Path) -> int:
        """The position of the video with this path, or whose path ends so, with or without its suffix."""
        path = str(name) if str(name) in self._by_path else str(Path(name).resolve())
        if path in self._by_path:
            return self._by_path[path]
        wanted = _normal(PurePath(name).as_posix())
        found = self._by_ending.get(wanted, [])
        found = [video for video in found if _normal(self.names[video]) == wanted] or found
        if not found:
            raise InputError(f"{self._index}: holds no videos called '{name}'")
        if len(found) > 1:
            choices = ", ".join(self.names[video] for video in found[:_MOST_SUGGESTIONS])
            raise InputError(
                f"{self._index}: holds {len(found)} videos called '{name}'; name one, as in {choices}"
            )
        return found[0]

    def select(self, name: str | Path) -> list[int]:
        """The videos of a folder, at any depth, or else the one that `find` gives."""
        return self.in_folder(name) or [self.find(name)]

    def in_folder(self, name: str | Path) -> list[int]:
        """The videos in the folder with this path or else, if no video is called so, with this ending."""
        ending = _normal(PurePath(name).as_posix())
        if ending in self._by_ending and not str(name).endswith(("/", os.sep)):
            return []
        whole = _normal(Path(name).resolve().as_posix()).rstrip("/") + "/"
        below = [video for video, own in enumerate(self._places) if any(p.startswith(whole) for p in own)]
        return below or [
            video for video, own in enumerate(self._places) if any(f"/{ending}/" in place for place in own)
        ]

    @cached_property
    def _places(self) -> list[set[str]]:
        pairs = zip(self._paths, self._found_at, strict=True)
        return [{_normal(PurePath(path).as_posix()) for path in pair} for pair in pairs]

    @cached_property
    def _by_path(self) -> dict[str, int]:
        return {path: video for video, path in enumerate(self._paths)}

    @cached_property
    def _by_ending(self) -> dict[str, list[int]]:
        videos = defaultdict(list)
        for video, path in enumerate(self._paths):
            for ending in _endings(_normal(path)):
                for form in {ending, _without_suffix(ending)}:
                    videos[form].append(video)
        return videos


def shot_reference(example: str | Path) -> tuple[str, int] | None:
    """The video and the shot of "VIDEO#SHOT"; None for a picture's path."""
    match = re.fullmatch(r"(.+)#(\d+)", str(example), re.DOTALL)
    return (match[1], int(match[2])) if match and not Path(example).is_file() else None


def _endings(path: str) -> Iterator[str]:
    """c.mp4, b/c.mp4 and a/b/c.mp4, for /a/b/c.mp4."""
    whole = PurePath(path)
    parts = whole.parts[1:] if whole.anchor else whole.parts
    for first in reversed(range(len(parts))):
        yield "/".join(parts[first:])


def _without_suffix(name: str) -> str:
    return name.removesuffix(PurePath(name).suffix)


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name)  # macOS stores accents apart from their letters.
