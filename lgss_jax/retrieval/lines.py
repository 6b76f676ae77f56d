"""Finding the line in which words are said, and the shot that shows meanwhile."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from lgss_jax.retrieval.stories import POSTING_SHIFT, inverse_frequency, posting_keys, saturation
from lgss_jax.retrieval.words import STOP_WORD, query_terms, spellings, split_words, terms

LINE = np.dtype([("first_shot", "<i4"), ("last_shot", "<i4"), ("timed", "?"), ("continues", "?")])
WORD = np.dtype([("line", "<i4"), ("shot", "<i4"), ("term", "<u4"), ("spelling", "<u4")])
TRANSCRIBED = "transcribed"
LineRows = Shaped[np.ndarray, " line"]
WordRows = Shaped[np.ndarray, " word"]

_LONGEST_PAUSE = 4.0  # Seconds between two lines across which a phrase may run.
_INSET = 1e-3  # Subtitles round to milliseconds, so a line that ends on a cut may seem to pass it.
_OTHER_SHOTS_WEIGHT = 0.5  # For the shots of a line in which the matching words are not said.
_PHRASE_RELEVANCE = 2.0
_FEW_LINES = (
    3  # One word names a moment if no more lines than this have it; n words, n squared times as many.
)
_SHORTEST_STOP_PHRASE = 3  # Without quotes, "who are you" is worth looking for, and "in the" is not.


class Line(NamedTuple):
    """Words and their time. Release 0.1 kept only each scene's words, which make a line not `timed`.

    `track` is that of a subtitle's `Cue`, or `TRANSCRIBED`.
    """

    start: float
    end: float
    text: str
    timed: bool = True
    track: str = ""


class Matches(NamedTuple):
    """Shots with their best line, in the order of the shots.

    Attributes:
      relevance: BM25 as a share of the best line's; 2 for the query word for word.
      certainty: From 0 to 1, how surely the query means this line and not a picture.
    """

    shot: Int[np.ndarray, " match"]
    line: Int[np.ndarray, " match"]
    relevance: Float[np.ndarray, " match"]
    certainty: Float[np.ndarray, " match"]

    def line_in(self, shots: range) -> int | None:
        """The best line of these shots, if any matches."""
        first, end = np.searchsorted(self.shot, [shots.start, shots.stop])
        return int(self.line[first + self.relevance[first:end].argmax()]) if end > first else None


def tabulate(lines: Sequence[Line], shot_starts: Float[np.ndarray, " shot"]) -> tuple[LineRows, WordRows]:
    """One video's `LINE` and `WORD` rows. A line's words are spread evenly over its time."""

    def shot_at(seconds: Float[np.ndarray, " time"]) -> Int[np.ndarray, " time"]:
        return np.maximum(np.searchsorted(shot_starts, seconds, "right") - 1, 0)

    starts, ends = np.array([line.start for line in lines]), np.array([line.end for line in lines])
    line_rows = np.zeros(len(lines), LINE)
    line_rows["first_shot"] = shot_at(starts + _INSET)
    line_rows["last_shot"] = np.maximum(shot_at(ends - _INSET), line_rows["first_shot"])
    line_rows["timed"] = [line.timed for line in lines]
    line_rows["continues"][1:] = (starts[1:] >= starts[:-1]) & (starts[1:] - ends[:-1] <= _LONGEST_PAUSE)

    words_by_line = [split_words(line.text) for line in lines]
    words = [word for own in words_by_line for word in own]
    lengths = np.array([len(own) for own in words_by_line], int)
    line, place = _enumerate_ranges(lengths)
    word_rows = np.zeros(len(words), WORD)
    word_rows["line"] = line
    word_rows["shot"] = shot_at(starts[line] + (ends - starts)[line] * (place + 0.5) / lengths[line])
    word_rows["term"], word_rows["spelling"] = terms(words), spellings(words)
    return line_rows, word_rows


def _enumerate_ranges(lengths: Int[np.ndarray, " range"]) -> tuple[Int[np.ndarray, " item"], ...]:
    """For ranges laid end to end: each item's range, and its place in that range."""
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return owner, np.arange(len(owner)) - (lengths.cumsum() - lengths)[owner]


class _Found(NamedTuple):
    """Matches before they are given to shots: `word` is the one in the middle of each."""

    word: Int[np.ndarray, " match"]
    relevance: Float[np.ndarray, " match"]
    certainty: Float[np.ndarray, " match"]


class LineIndex:
    """Every word of a library in order, with an inverted index of their terms."""

    def __init__(self, lines: LineRows, words: WordRows) -> None:
        self.lines = lines
        self.terms, self.shot_of_word, self._line_of_word, self._spellings = (
            np.ascontiguousarray(words[field]) for field in ("term", "shot", "line", "spelling")
        )
        counted = np.flatnonzero(self.terms != STOP_WORD)
        self._postings = np.sort(posting_keys(self.terms[counted], counted))
        lengths = np.bincount(self._line_of_word[counted], minlength=len(lines))
        self._saturation = saturation(lengths)
        self._passage_of_line = np.cumsum(~lines["continues"])

    def matches(self, query: str, phrases: Sequence[str] = ()) -> Matches:
        """The shots in which one of `phrases` is said or, without any, some of the query's words."""
        if phrases:
            return self._by_shot([self._phrase(phrase, quoted=True) for phrase in phrases])
        found = [self._terms(query)]
        length = len(split_words(query))
        if length >= _SHORTEST_STOP_PHRASE or (length > 1 and len(query_terms(query))):
            found.append(self._phrase(query, quoted=False))
        return self._by_shot(found)

    def _words_with(self, term: np.uint32) -> Int[np.ndarray, " word"]:
        """In order. Stop words are not in the index."""
        lowest = np.uint64(term) << POSTING_SHIFT
        first, end = self._postings.searchsorted([lowest, lowest + np.uint64(len(self.terms))])
        return (self._postings[first:end] - lowest).astype(int)

    def _terms(self, query: str) -> _Found:
        asked = query_terms(query)
        places = [self._words_with(term) for term in asked]
        words = np.sort(np.concatenate([np.zeros(0, int), *places]))
        lines, firsts, counts = np.unique(self._line_of_word[words], return_index=True, return_counts=True)
        relevance, matched = np.zeros(len(lines)), np.zeros(len(lines), int)
        for own in places:
            own_lines, repeats = np.unique(self._line_of_word[own], return_counts=True)
            weight, rows = inverse_frequency(len(own_lines), len(self.lines)), lines.searchsorted(own_lines)
            relevance[rows] += weight * repeats / (repeats + self._saturation[own_lines])
            matched[rows] += 1
        # One word of two says little, and four of five is a quotation that is slightly off.
        coverage = (matched / max(len(asked), 1)) ** (4 / np.maximum(matched - 1, 1))
        at_least_as_good = np.bincount(matched)[::-1].cumsum()[::-1][matched]
        certainty = coverage * _rarity(at_least_as_good, matched)
        return _Found(words[firsts + (counts - 1) // 2], relevance / relevance.max(initial=1e-9), certainty)

    def _phrase(self, phrase: str, *, quoted: bool) -> _Found:
        words = split_words(phrase)
        asked = spellings(words)
        starts = [
            self._words_with(term) - place for place, term in enumerate(terms(words)) if term != STOP_WORD
        ]
        firsts = min(starts, key=len) if starts else np.flatnonzero(self._spellings == asked[0])
        firsts = firsts[(firsts >= 0) & (firsts + len(asked) <= len(self._spellings))]
        for place, spelling in enumerate(asked):
            firsts = firsts[self._spellings[firsts + place] == spelling]
        firsts = firsts[self._in_one_passage(firsts, firsts + len(asked) - 1)]
        certainty = 1.0 if quoted else _rarity(max(len(firsts), 1), len(asked))
        return _Found(
            firsts + len(asked) // 2, np.full(len(firsts), _PHRASE_RELEVANCE), np.full(len(firsts), certainty)
        )

    def _in_one_passage(
        self, firsts: Int[np.ndarray, " pair"], lasts: Int[np.ndarray, " pair"]
    ) -> Bool[np.ndarray, " pair"]:
        passages = self._passage_of_line
        return passages[self._line_of_word[firsts]] == passages[self._line_of_word[lasts]]

    def _by_shot(self, found: list[_Found]) -> Matches:
        """Gives each match to all shots of its line, and keeps each shot's best."""
        word, relevance, certainty = (np.concatenate(parts) for parts in zip(*found, strict=True))
        line = self._line_of_word[word]
        first, last = self.lines["first_shot"][line], self.lines["last_shot"][line]
        match, place = _enumerate_ranges(last - first + 1)
        shot = first[match] + place
        said_in = np.clip(self.shot_of_word[word], first, last)[match]
        weight = np.where(self.lines["timed"][line[match]] & (shot != said_in), _OTHER_SHOTS_WEIGHT, 1.0)
        relevance, certainty = weight * relevance[match], weight * certainty[match]
        order = np.lexsort((-(relevance + certainty), shot))
        best = order[np.diff(shot[order], prepend=-1) > 0]
        return Matches(shot[best], line[match[best]], relevance[best], certainty[best])


def _rarity(
    lines: Int[np.ndarray, " match"] | int, words: Int[np.ndarray, " match"] | int
) -> Float[np.ndarray, "*match"]:
    """1 if few lines have these words. What is said all the time should not crowd out what is seen."""
    return np.sqrt(np.minimum(_FEW_LINES * np.square(words) / lines, 1.0))
