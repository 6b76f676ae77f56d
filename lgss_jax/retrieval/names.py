"""Short names for a library's videos, which tell them apart without giving away where they lie."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePath

from lgss_jax.errors import InputError

_MOST_SUGGESTIONS = 3


class VideoNames:
    """A video's name is its file's, after as many folders as set it apart: `day1/clip001.mp4`."""

    def __init__(self, paths: Sequence[str], index: Path) -> None:
        self._paths, self._index = paths, index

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
