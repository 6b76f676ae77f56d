"""Titles for scenes, from where they are set and what is said in them."""

import collections
import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from lgss_jax.errors import InputError
from lgss_jax.features.encoders.checkpoint import Checkpoint
from lgss_jax.features.extraction import Footage
from lgss_jax.features.modalities import embedding
from lgss_jax.features.weights import Weights, network
from lgss_jax.support.progress import log
from lgss_jax.support.text_rows import read_text
from lgss_jax.support.vectors import unit_length
from lgss_jax.video.container import open_container
from lgss_jax.video.subtitles import Cue

SOURCES = ("place", "dialogue")
PLACES = Path(__file__).with_name("places.txt")
_PROMPT = "a scene from a film: {}"
_SHOTS_SEEN = 4  # A scene's longest shots. More would cost time and add little.
_MOST_PLACES = 5000
_SAME_START_SECONDS = 1.0  # Chapters are often typed in whole seconds.
_MERE_NUMBER = re.compile(r"(chapter|scene|shot)?[\s\d:.]*", re.IGNORECASE)
_WORDS = 3
_WORD = r"(?u)(?<![\w'\u2019])[^\W\d_]{3,}(?![\w'\u2019])"  # Whole words only, so "didn't" gives no "didn".
# Common in speech, but missing from scikit-learn's list of English stop words.
_FILLERS = (
    "yeah yes okay hey hello well just like know right really gonna wanna gotta got come look want think "
    "going let did does say said tell need thing things sure good thank thanks sorry mean maybe huh hmm"
)


def read_places(path: Path) -> list[str]:
    """One name a line."""
    places = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    if not 1 <= len(places) <= _MOST_PLACES:
        raise InputError(f"{path}: has {len(places)} places; give 1 to {_MOST_PLACES:,}, one a line")
    return places


def check_sources(sources: Sequence[str]) -> None:
    if unknown := [source for source in sources if source not in SOURCES]:
        raise InputError(f"titles cannot come from '{unknown[0]}'; there are {', '.join(SOURCES)}")


def chapter_titles(footage: Footage, spans: Int[np.ndarray, "scene 2"]) -> list[str | None]:
    """The title of the video's own chapter that starts with each scene, unless it is a mere number."""
    starts = footage.origin + footage.times[spans[:, 0], 0]
    titles: list[str | None] = [None] * len(spans)
    with open_container(footage.path) as container:
        for chapter in container.chapters():
            title = chapter.get("metadata", {}).get("title", "").strip()
            start = max(chapter["start"] * float(chapter["time_base"]), footage.origin)
            scene = int(np.abs(starts - start).argmin())
            if abs(starts[scene] - start) <= _SAME_START_SECONDS and not _MERE_NUMBER.fullmatch(title):
                titles[scene] = titles[scene] or title
    return titles


def automatic_titles(
    footage: Footage,
    spans: Int[np.ndarray, "scene 2"],
    sources: Sequence[str],
    places: Sequence[str] | None = None,
    weights: Mapping[str, str] | None = None,
) -> list[str | None]:
    """Each scene's title, such as "Harbour: boat, storm, tonight", or None if there is nothing to go by.

    Args:
      spans: Each scene's first and last shot.
      sources: Of `SOURCES`. "place" runs SigLIP; "dialogue" reads the video's subtitles.
      places: The names that a place is chosen from, in place of those in `PLACES`.
    """
    check_sources(sources)
    parts = []
    if "place" in sources:
        places = places or read_places(PLACES)
        parts.append(_places(footage, spans, places, Weights(weights or {})))
    if "dialogue" in sources:
        cues = footage.soundtrack.cues
        if not cues:
            log.warning("%s: has no subtitles, so no title comes from its dialogue", footage.path)
        edges = np.append(footage.times[spans[:, 0], 0], footage.times[-1, 1])
        parts.append(distinctive_words(cues, edges))
    titles: list[str | None] = []
    seen = collections.Counter[str]()
    for own in zip(*parts, strict=True):
        title = ": ".join(filter(None, own))
        title = title[:1].upper() + title[1:]
        seen[title] += 1
        titles.append(f"{title} ({seen[title]})" if title and seen[title] > 1 else title or None)
    return titles


def _places(
    footage: Footage, spans: Int[np.ndarray, "scene 2"], places: Sequence[str], weights: Weights
) -> list[str]:
    """The place that is most like each scene's longest shots."""
    checkpoint = weights.open("search", "siglip")
    lengths = footage.times[:, 1] - footage.times[:, 0]
    longest = [first + np.sort(np.argsort(-lengths[first : last + 1])[:_SHOTS_SEEN]) for first, last in spans]
    seen = np.concatenate(longest)
    rows = footage.with_shots(footage.shots[seen]).describe([embedding("search", checkpoint)])["search"]
    likeness = np.zeros((len(lengths), len(places)))
    likeness[seen] = unit_length(np.array(rows)) @ _embedded_places(checkpoint, tuple(places)).T
    return [places[int(np.argmax(lengths[shots] @ likeness[shots]))] for shots in longest]


@functools.lru_cache(1)  # A batch of videos embeds the names once.
def _embedded_places(checkpoint: Checkpoint, places: tuple[str, ...]) -> Float[np.ndarray, "place width"]:
    return unit_length(network(checkpoint).embed_text([_PROMPT.format(place) for place in places]))


def distinctive_words(cues: Sequence[Cue], edges: Float[np.ndarray, " scene+1"]) -> list[str]:
    """For each scene, the words that it says often and the others seldom (TF-IDF)."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

    lines: list[list[str]] = [[] for _ in edges[1:]]
    for cue in cues:
        scene = int(np.searchsorted(edges, (cue.start + cue.end) / 2, "right")) - 1
        if 0 <= scene < len(lines):
            lines[scene].append(cue.text)
    texts = [" ".join(own) for own in lines]
    common = [*ENGLISH_STOP_WORDS, *_FILLERS.split()]
    vectorizer = TfidfVectorizer(token_pattern=_WORD, stop_words=common, sublinear_tf=True)
    words_of = vectorizer.build_analyzer()
    if not any(map(words_of, texts)):
        return [""] * len(texts)
    table = vectorizer.fit_transform(texts)
    titles = []
    for scene, text in enumerate(texts):
        weight = {word: table[scene, vectorizer.vocabulary_[word]] for word in words_of(text)}
        # Among equals, a longer word is likelier to say something.
        best = sorted(weight, key=lambda word: (round(weight[word], 6), len(word)), reverse=True)
        titles.append(", ".join(best[:_WORDS]))
    return titles
