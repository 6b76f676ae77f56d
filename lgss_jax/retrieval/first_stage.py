"""Scoring every shot by what is seen and by what is said."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from lgss_jax.retrieval.library import Library
from lgss_jax.retrieval.lines import Matches
from lgss_jax.retrieval.rerank import Vectors
from lgss_jax.retrieval.words import query_terms, quoted_phrases
from lgss_jax.support.vectors import unit_length

ShotScores = Float[np.ndarray, " shot"]

# Scores of pictures are in standard deviations over the library, and the weights are in that unit too.
_EXAMPLE_WEIGHT = 0.5
_NEGATIVE_WEIGHT = 0.5
_FEEDBACK_WEIGHT = 2.0
_FEEDBACK_SHOTS = 5
_FEEDBACK_TEMPERATURE = 0.5  # A shot that scores so much less than the best counts 1/e as much.
_FEEDBACK_CANDIDATES = 1000
_STORY_WEIGHT = 2.0
_CONTEXT_WEIGHT = 0.1  # Beside `text`, a scene's words only break ties.
_CERTAIN_LEAD = 1.0  # How far a line that is surely meant gets ahead of the best picture.
_PICTURE_AMONG_LINES = 0.05  # Among such lines, what is seen breaks ties.
_SAMPLE_PER_KEPT = 128


class Pictures(NamedTuple):
    """Examples in both forms; a form that the ranking does not use may have no rows."""

    embeddings: Vectors
    descriptors: Vectors


class EncodedQuery(NamedTuple):
    """`meaning` is the embedding of the words, and `allowed` says which shots may be hits."""

    words: str
    meaning: Float[np.ndarray, " width"] | None
    positive: Pictures
    negative: Pictures
    allowed: Bool[np.ndarray, " shot"] | None = None


def first_stage(
    library: Library, query: EncodedQuery, stages: Collection[str]
) -> tuple[ShotScores, Matches | None]:
    """Each shot's score, minus infinity if it may be no hit; and the lines that match."""
    scores = np.zeros(len(library.shots), np.float32)
    if "siglip" in stages:
        scores = _picture_scores(library, query)
    if query.allowed is not None:
        scores[~query.allowed] = -np.inf
    if "feedback" in stages and query.meaning is not None and not len(query.positive.embeddings):
        _add_feedback(library, scores)
    if not query.words or not {"text", "story"} & set(stages):
        return scores, None

    phrases = quoted_phrases(query.words)
    matches = library.line_index.matches(query.words, phrases)
    stories = library.story_index.scores(query_terms(query.words))
    scores += np.repeat(
        stories * (_STORY_WEIGHT if "story" in stages else _CONTEXT_WEIGHT), np.diff(library.scene_starts)
    )
    if "text" in stages:
        _raise_matches(scores, matches)
    if phrases:
        # The scene has every phrase, and with `text` the shot has one of them.
        is_kept = _scenes_with_all(library, phrases)[library.scene_of_shot]
        if "text" in stages:
            is_kept &= np.isin(np.arange(len(scores)), matches.shot)
        elif "siglip" not in stages:
            scores += 1  # A phrase of stop words has no score of its own.
        scores[~is_kept] = -np.inf
    if "siglip" not in stages and scores.max() > 0:
        scores /= scores.max()
    return scores, matches


def _picture_scores(library: Library, query: EncodedQuery) -> ShotScores:
    """Words and examples make one direction, so the library is scanned once."""
    parts = [] if query.meaning is None else [(1.0, query.meaning)]
    for weight, examples in ((_EXAMPLE_WEIGHT, query.positive), (-_NEGATIVE_WEIGHT, query.negative)):
        if len(examples.embeddings):
            parts.append((weight, unit_length(examples.embeddings - library.centre).mean(axis=0)))
    if not parts:
        return np.zeros(len(library.shots), np.float32)
    # Each part counts by how far it sets shots apart from the library's usual.
    direction = np.sum(
        [weight * part / ((library.typical @ part).std() + 1e-6) for weight, part in parts], axis=0
    )
    scores = library.similarities(direction)
    scores -= scores[library.sample].mean()
    scores /= scores[library.sample].std() + 1e-6
    return scores


def _add_feedback(library: Library, scores: ShotScores) -> None:
    """Pseudo-relevance feedback: the best few shots serve as examples."""
    candidates = top_shots(scores, _FEEDBACK_CANDIDATES)
    if not len(candidates):
        return
    looks = unit_length(library.embeddings(candidates) - library.centre)
    best = scores[candidates[:_FEEDBACK_SHOTS]]
    weights = np.exp((best - best[0]) / _FEEDBACK_TEMPERATURE)
    example = np.average(looks[:_FEEDBACK_SHOTS], axis=0, weights=weights)
    scores[candidates] += _FEEDBACK_WEIGHT * (looks @ example)


def _raise_matches(scores: ShotScores, matches: Matches) -> None:
    """Moves each shot with a matching line towards first place, as far as that line is surely meant."""
    is_allowed = np.isfinite(scores[matches.shot])
    shots, _, relevance, certainty = (field[is_allowed] for field in matches)
    best, own = scores.max(), scores[shots]
    in_front = best + _CERTAIN_LEAD + relevance + _PICTURE_AMONG_LINES * (own - best)
    scores[shots] = own + _CONTEXT_WEIGHT * relevance + certainty * (in_front - own)


def _scenes_with_all(library: Library, phrases: list[str]) -> Bool[np.ndarray, " scene"]:
    counts = np.zeros(len(library.scene_starts) - 1, int)
    for phrase in phrases:
        shots = library.line_index.matches(phrase, [phrase]).shot
        counts[np.unique(library.scene_of_shot[shots])] += 1
    return counts == len(phrases)


def top_shots(scores: ShotScores, count: int) -> Int[np.ndarray, " kept"]:
    """The best `count` finite scores' shots, in order; of equal ones, the earlier."""
    # The count-th best of a sample is a floor that few scores reach, so only those are sorted.
    sample = scores[:: max(1, min(len(scores) // (_SAMPLE_PER_KEPT * count), _SAMPLE_PER_KEPT))]
    floor = np.partition(sample, -count)[-count] if len(sample) > count else -np.inf
    above = np.flatnonzero(scores > floor)
    tied = np.flatnonzero(scores == floor)[:count] if floor > -np.inf else above[:0]
    return np.append(above[np.argsort(-scores[above], kind="stable")], tied)[:count]
