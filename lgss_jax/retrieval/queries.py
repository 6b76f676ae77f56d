"""From a user's query to hits."""

import concurrent.futures
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np
from jaxtyping import Bool, Float

from lgss_jax.errors import InputError
from lgss_jax.features.encoders.checkpoint import Checkpoint
from lgss_jax.features.encoders.pixels import open_picture
from lgss_jax.features.weights import Weights, network
from lgss_jax.retrieval import descriptor
from lgss_jax.retrieval.catalogue import SpokenLine, as_spoken
from lgss_jax.retrieval.disks import is_offline
from lgss_jax.retrieval.first_stage import EncodedQuery, Pictures
from lgss_jax.retrieval.index_file import IndexFile
from lgss_jax.retrieval.library import Library
from lgss_jax.retrieval.lines import Matches
from lgss_jax.retrieval.names import VideoNames, shot_reference
from lgss_jax.retrieval.ranking import Ranking, pictures_of, rank
from lgss_jax.retrieval.words import outside_quotes
from lgss_jax.support.vectors import unit_length

MAX_QUERY_LENGTH = 2_000
MAX_EXAMPLES = 200
_TEXT_LENGTH = 300
_SHOTS_PER_SCENE = 30  # How many shots are ranked for each scene that is asked for.

Meaning = Float[np.ndarray, " width"] | None


class Hit(TypedDict):
    """A shot, or a scene with its best shot.

    Attributes:
      video: The file's path. `name` is as much of it as tells it from the others in the index.
      offline: Whether the file cannot be reached now.
      line: The line that matches the query's words, if one does and its time is known.
      text: That line's words, or else the first of those said during the hit.
    """

    video: str
    name: str
    offline: bool
    shot: int
    scene: int
    start: float
    end: float
    score: float
    line: SpokenLine | None
    text: str


class QueryOptions(TypedDict, total=False):
    like: Sequence[str | Path]
    unlike: Sequence[str | Path]
    videos: Sequence[str | Path]
    top: int
    scenes: bool


class Searcher:
    """Answers queries from memory, and follows changes to the index. Keep one for many queries.

    Args:
      index: The index's folder.
      weights: Maps the role "search" to the model that the index was made with, if that is not the default.
    """

    def __init__(
        self, index: str | Path, ranking: Ranking | None = None, weights: Mapping[str, str] | None = None
    ) -> None:
        self._index = IndexFile(index)
        self._ranking, self._weights = ranking or Ranking(), Weights(weights or {})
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
    ) -> list[Hit]:
        """The best `top` shots, or with `scenes` the best scenes, each with its best shot.

        Args:
          words: What is seen or said. Words in double quotes must be said, in that order.
          like: Examples, each a picture's path or "VIDEO#SHOT". Example shots are left out of the hits.
          unlike: Negative examples.
          videos: Search only these videos or folders, by path or name.

        Raises:
          InputError: The query is empty or too long, or names what is not there; or there is no index.
        """
        words = words.strip()
        if not words and not like:
            raise InputError("the query is empty; give words or an example")
        if len(words) > MAX_QUERY_LENGTH or len(like) + len(unlike) > MAX_EXAMPLES:
            raise InputError(f"a query has at most {MAX_QUERY_LENGTH:,} letters and {MAX_EXAMPLES} examples")
        if top < 1:
            raise InputError("ask for at least one hit")
        library, meaning = self._library_and_meaning(words)
        positive, liked = self._examples(library, like)
        negative, unliked = self._examples(library, unlike)
        allowed = _allowed_shots(library, videos, liked + unliked)
        query = EncodedQuery(words, meaning, positive, negative, allowed)
        shots, scores, matches = rank(
            library, query, self._ranking, top * _SHOTS_PER_SCENE if scenes else top
        )
        if scenes:
            first_of_each = np.sort(np.unique(library.scene_of_shot[shots], return_index=True)[1])
            shots, scores = shots[first_of_each], scores[first_of_each]
        best = zip(shots[:top].tolist(), scores[:top].tolist(), strict=True)
        return [_hit(library, shot, score, matches, whole_scene=scenes) for shot, score in best]

    def shot_at(self, video: str | Path, seconds: float) -> str:
        """The shot that shows at this time, as "VIDEO#SHOT"; an `InputError` for an unknown video."""
        library = self._current()
        number = library.names.find(video)
        starts = library.shots["start"][library.shots_of(number)]
        return f"{library.paths[number]}#{max(np.searchsorted(starts, seconds, 'right') - 1, 0)}"

    def paths(self) -> dict[str, str]:
        """The path of each indexed video, by its content id; empty if there is no index yet.

        Of several copies, it is the one with the most lines.
        """
        with self._index.reading(missing_ok=True) as snapshot:
            entries = sorted(snapshot.entries(), key=lambda entry: snapshot.line_count(entry.path))
        return {entry.content: entry.path for entry in entries}

    def names(self) -> VideoNames:
        """The short names of the videos that are in the index now."""
        return self._current().names

    def _current(self) -> Library:
        with self._index.reading() as snapshot:
            revision = snapshot.revision()
        if self._library is None or self._library.revision != revision:
            self._library = None  # Frees the old one first.
            self._library = Library(self._index, with_descriptors=self._ranking.descriptor == "paper")
        return self._library

    def _library_and_meaning(self, words: str) -> tuple[Library, Meaning]:
        """At the first query, the index is read while the text encoder loads."""
        if self._library is None:
            with self._index.reading() as snapshot:
                encoder = snapshot.encoder()
            with concurrent.futures.ThreadPoolExecutor(1) as worker:
                worker.submit(self._current)  # If it fails, it does so again below.
                if encoder:
                    self._meaning(encoder, words)
        library = self._current()
        return library, self._meaning(library.encoder, words)

    def _checkpoint(self, encoder: str) -> Checkpoint:
        checkpoint = self._weights.open("search", "siglip", made_by=encoder)
        self._index.require_encoder(encoder, checkpoint.identity)
        return checkpoint

    def _meaning(self, encoder: str, words: str) -> Meaning:
        """The embedding of what is to be seen. What is in quotes is to be said, if speech is searched."""
        if {"text", "story"} & set(self._ranking.stages):
            words = outside_quotes(words)
        if not words or "siglip" not in self._ranking.stages:
            return None
        return _text_embedding(self._checkpoint(encoder), words)

    def _examples(self, library: Library, names: Sequence[str | Path]) -> tuple[Pictures, list[int]]:
        """The examples, and those of them that are shots of the library."""
        shots, pictures = [], []
        for name in names:
            if reference := shot_reference(name):
                video, shot = reference
                own = library.shots_of(library.names.find(video))
                if shot >= len(own):
                    raise InputError(f"{name}: that video has shots 0 to {len(own) - 1}")
                shots.append(own[shot])
            else:
                pictures.append(open_picture(name))
        embeddings, descriptors = pictures_of(library, np.array(shots, int), self._ranking)
        is_paper = self._ranking.descriptor == "paper"
        if pictures and is_paper:
            descriptors = np.concatenate([descriptors, descriptor.describe(pictures)])
        if pictures and ("siglip" in self._ranking.stages or not is_paper):
            embedded = network(self._checkpoint(library.encoder)).embed(pictures)
            embeddings = np.concatenate([embeddings, unit_length(embedded)])
        return Pictures(embeddings, descriptors), shots


def search(
    words: str,
    index: str | Path,
    ranking: Ranking | None = None,
    *,
    weights: Mapping[str, str] | None = None,
    **options: Unpack[QueryOptions],
) -> list[Hit]:
    """One query. The arguments, results and errors are those of `Searcher` and its `search`."""
    return Searcher(index, ranking, weights).search(words, **options)


@functools.lru_cache(256)  # A query is often refined with examples, while its words stay.
def _text_embedding(checkpoint: Checkpoint, words: str) -> Float[np.ndarray, " width"]:
    return network(checkpoint).embed_text([words])[0]


def _allowed_shots(
    library: Library, videos: Sequence[str | Path], examples: list[int]
) -> Bool[np.ndarray, " shot"] | None:
    if not videos and not examples:
        return None
    is_chosen = np.full(len(library.paths), not videos)
    is_chosen[[video for name in videos for video in library.names.select(name)]] = True
    allowed = np.repeat(is_chosen, np.diff(library.first_shots))
    allowed[examples] = False
    return allowed


def _hit(library: Library, shot: int, score: float, matches: Matches | None, *, whole_scene: bool) -> Hit:
    video, scene = library.video_of(shot), library.scene_of_shot[shot]
    shots = range(*library.scene_starts[scene : scene + 2]) if whole_scene else range(shot, shot + 1)
    number = matches.line_in(shots) if matches else None
    line = None if number is None else library.line(number)
    said = [line] if line else library.lines_during(shots)
    return Hit(
        video=library.paths[video],
        name=library.names.names[video],
        offline=is_offline(library.paths[video]),
        shot=shot - library.shots_of(video).start,
        scene=int(library.shots["scene"][shot]),
        start=round(float(library.shots["start"][shots[0]]), 6),
        end=round(float(library.shots["end"][shots[-1]]), 6),
        score=round(score, 6),
        line=as_spoken(line) if line and line.timed else None,
        text=" ".join(each.text for each in said)[:_TEXT_LENGTH],
    )
