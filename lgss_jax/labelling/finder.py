"""Searching the open films from the page."""

import threading
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from lgss_jax.errors import InputError
from lgss_jax.labelling.films import ReviewedFilm
from lgss_jax.retrieval.queries import Searcher

_HITS = 24


class PageHit(TypedDict):
    """The index has shots of its own, so a hit is given as the page's shot that shows at its middle."""

    film: str
    first: int
    last: int
    start: float
    text: str


class Found(TypedDict):
    hits: list[PageHit]
    not_indexed: list[str]


class Finder:
    def __init__(self, searcher: Searcher, films: Sequence[ReviewedFilm]) -> None:
        self._searcher, self._films = searcher, films
        self._lock = threading.Lock()

    def search(self, words: str = "", like: ReviewedFilm | None = None, seconds: float = 0.0) -> Found:
        """Finds words, or shots like the one that `like` shows at `seconds`.

        Raises:
          InputError: The query is empty, or `like` or all the films are not in the index.
        """
        with self._lock:
            paths = self._searcher.paths()
            indexed = {paths[film.id]: film for film in self._films if film.id in paths}
            missing = [film.name for film in self._films if film.id not in paths]
            if not indexed or (like and like.id not in paths):
                names = like.name if like else ", ".join(missing)
                raise InputError(f"{names}: not in the index; add it with `lgss index`")
            examples = [self._searcher.shot_at(paths[like.id], seconds)] if like else []
            hits = self._searcher.search(words, like=examples, videos=list(indexed), top=_HITS)

        shown: list[PageHit] = []
        footages = {path: indexed[path].mended_footage() for path in {hit["video"] for hit in hits}}
        for hit in hits:
            footage, middle = footages[hit["video"]], (hit["start"] + hit["end"]) / 2
            shot = max(int(np.searchsorted(footage.times[:, 0], middle, "right")) - 1, 0)
            first, last = footage.shots[shot].tolist()
            line = hit.get("line")
            shown.append(
                {
                    "film": footage.cache.content_id,
                    "first": first,
                    "last": last,
                    "start": float(footage.times[shot, 0]),
                    "text": line["text"] if line else hit["text"],
                }
            )
        return {"hits": shown, "not_indexed": missing}
