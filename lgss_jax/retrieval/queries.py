"""From a user's query to hits."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lgss_jax.errors import InputError
from lgss_jax.features.modalities import Weights, embedding, network, open_picture
from lgss_jax.retrieval import descriptor
from lgss_jax.retrieval.index_file import Store, find_video
from lgss_jax.retrieval.library import Library
from lgss_jax.retrieval.ranking import EncodedQuery, Pictures, Ranking, rank
from lgss_jax.support.vectors import unit_length

MAX_QUERY_LENGTH = 2_000
MAX_EXAMPLES = 200


class Searcher:
    """Answers queries from memory, and follows changes to the index. Keep one for many queries."""

    def __init__(
        self, index: str | Path, ranking: Ranking | None = None, weights: Mapping[str, str] | None = None
    ) -> None:
        self.store, self._ranking, self._weights = Store(index), ranking or Ranking(), Weights(weights or {})
        self._library: Library | None = None

    def search(
        self,
        words: str = "",
        *,
        like: Sequence[str | Path] = (),
        unlike: Sequence[str | Path] = (),
        videos: Sequence[str | Path] = (),
        top: int = 10,
        scenes: bool = False,
    ) -> list[dict[str, Any]]:
        """The best shots, or with `scenes` the best scenes, each with its best shot.

        An example is a picture's path, or "VIDEO#SHOT"; example shots are left out of the hits.
        `videos` limits the search.
        """
        words = words.strip()
        if not words and not like:
            raise InputError("the query is empty; give words or an example")
        if len(words) > MAX_QUERY_LENGTH or len(like) + len(unlike) > MAX_EXAMPLES:
            raise InputError(f"a query has at most {MAX_QUERY_LENGTH:,} letters and {MAX_EXAMPLES} examples")
        if top < 1:
            raise InputError("ask for at least one hit")
        library = self._current()
        (positive, liked), (negative, unliked) = (self._examples(library, names) for names in (like, unlike))
        allowed = None
        if videos or liked or unliked:
            chosen = [find_video(library.paths, name, self.store.folder) for name in videos] or range(
                len(library.paths)
            )
            allowed = np.repeat(np.isin(np.arange(len(library.paths)), chosen), np.diff(library.first_shots))
            allowed[liked + unliked] = False
        meaning = (
            self._encoder(library).embed_text([words])[0]
            if words and "siglip" in self._ranking.stages
            else None
        )
        query = EncodedQuery(words, meaning, positive, negative, allowed)
        shots, scores = rank(library, query, self._ranking, top * (30 if scenes else 1))
        keep = (
            np.sort(np.unique(library.scene_of_shot[shots], return_index=True)[1])
            if scenes
            else range(len(shots))
        )
        return [_hit(library, int(shots[n]), float(scores[n]), scenes) for n in keep[:top]]

    def shot_at(self, video: str | Path, seconds: float) -> str:
        """The shot that shows at this time, as an example."""
        library = self._current()
        number = find_video(library.paths, video, self.store.folder)
        starts = library.shots["start"][slice(*library.first_shots[number : number + 2])]
        return f"{library.paths[number]}#{max(np.searchsorted(starts, seconds, 'right') - 1, 0)}"

    def paths(self) -> dict[str, str]:
        """The path of each indexed video, by its content id; empty if there is no index yet."""
        return {row["content"]: row["path"] for row in self.store.videos()}

    def _current(self) -> Library:
        if not self._library or self._library.revision != [
            (row["id"], row["path"]) for row in self.store.videos()
        ]:
            self._library = None  # Frees the old one first.
            self._library = Library(self.store.folder, with_descriptors=self._ranking.descriptor == "paper")
        return self._library

    def _encoder(self, library: Library) -> Any:
        checkpoint = self._weights.open("search", "siglip", made_by=library.encoder)
        self.store.require_encoder(library.encoder, embedding("search", checkpoint).encoder)
        return network(checkpoint)

    def _examples(self, library: Library, names: Sequence[str | Path]) -> tuple[Pictures, list[int]]:
        shots, pictures = [], []
        for name in names:
            if Path(name).is_file() or not (match := re.fullmatch(r"(.+)#(\d+)", str(name), re.DOTALL)):
                pictures.append(open_picture(name))
                continue
            video = find_video(library.paths, match[1], self.store.folder)
            first, end = library.first_shots[video : video + 2].tolist()
            if first + int(match[2]) >= end:
                raise InputError(f"{name}: that video has shots 0 to {end - first - 1}")
            shots.append(first + int(match[2]))
        is_paper, rows = self._ranking.descriptor == "paper", np.array(shots, int)
        embeddings, descriptors = (
            library.embeddings(rows),
            library.descriptors[rows if is_paper else rows[:0]],
        )
        if pictures and is_paper:
            descriptors = np.concatenate([descriptors, descriptor.describe(pictures)])
        if pictures and ("siglip" in self._ranking.stages or not is_paper):
            embeddings = np.concatenate([embeddings, unit_length(self._encoder(library).embed(pictures))])
        return Pictures(embeddings, descriptors), shots


def _hit(library: Library, shot: int, score: float, whole_scene: bool) -> dict[str, Any]:
    video, scene = library.video_of(shot), library.scene_of_shot[shot]
    first, end = library.scene_starts[scene : scene + 2] if whole_scene else (shot, shot + 1)
    return {
        "video": library.paths[video],
        "shot": shot - int(library.first_shots[video]),
        "scene": int(library.shots["scene"][shot]),
        "start": round(float(library.shots["start"][first]), 6),
        "end": round(float(library.shots["end"][end - 1]), 6),
        "score": round(score, 6),
        "text": library.texts[scene][:300],
    }


def search(
    words: str, index: str | Path, ranking: Ranking | None = None, **query: Any
) -> list[dict[str, Any]]:
    """One query; `query` holds the options of `Searcher.search`."""
    return Searcher(index, ranking).search(words, **query)
