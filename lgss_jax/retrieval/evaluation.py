"""Search quality, in TREC's terms and files."""

import json
import re
import urllib.parse
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TypedDict, cast

import numpy as np

from lgss_jax.errors import InputError
from lgss_jax.retrieval.queries import Searcher
from lgss_jax.support.progress import log
from lgss_jax.support.text_rows import read_text

DEPTHS = (5, 10, 15, 20, 30)
Run = dict[str, list[tuple[str, float]]]
"""Each topic's hits, best first: a shot's id and its score."""

_TOPIC_FIELDS = {"words": str, "like": list, "unlike": list, "videos": list}
_WHOLE_NUMBER = re.compile(r"(-?\d+)(?:\.0+)?")


class Topic(TypedDict, total=False):
    words: str
    like: list[str]
    unlike: list[str]
    videos: list[str]


def shot_id(name: str, shot: int | str) -> str:
    """NAME#SHOT, with the name quoted so that it holds no space."""
    return f"{urllib.parse.quote(name, errors='surrogateescape')}#{shot}"


def read_topics(path: Path) -> dict[str, Topic]:
    """A JSON object per line: "id", and any of "words", "like", "unlike" and "videos"."""
    topics: dict[str, Topic] = {}
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if not line.strip():
            continue
        try:
            name, topic = _parse_topic(line)
            if name in topics:
                raise ValueError(f"the id {name} is used twice")
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        topics[name] = topic
    return topics


def _parse_topic(line: str) -> tuple[str, Topic]:
    try:
        fields = json.loads(line, parse_float=str)  # The id 2.10 is not 2.1.
    except json.JSONDecodeError as error:
        raise ValueError(f"needs one JSON object a line ({error.msg})") from None
    if not isinstance(fields, dict):
        raise ValueError("needs one JSON object a line")
    name = fields.pop("id", None)
    if not isinstance(name, str | int) or len(str(name).split()) != 1:
        raise ValueError("needs an id, without spaces")
    topic = {key: value for key, value in fields.items() if value is not None}
    for key, value in topic.items():
        if key not in _TOPIC_FIELDS:
            raise ValueError(f"has the key '{key}'; there are id, {', '.join(_TOPIC_FIELDS)}")
        if not isinstance(value, _TOPIC_FIELDS[key]) or not all(isinstance(item, str) for item in value):
            raise ValueError(f"{key} must be {'a text' if key == 'words' else 'a list of texts'}")
    if not topic.get("words", "").strip() and not topic.get("like"):
        raise ValueError("needs words, or an example in like")
    return str(name).strip(), cast(Topic, topic)


def read_qrels(path: Path) -> dict[str, set[str]]:
    """Each topic's relevant shots, from rows of: topic, 0, NAME#SHOT, relevance."""
    relevant: dict[str, set[str]] = {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        cells = [cell.strip('"') for cell in re.findall(r'"[^"]+"|[^\s,;|"]+', line)]
        is_heading = not relevant and not any(re.fullmatch(r".+#\d+", cell) for cell in cells)
        if not cells or is_heading:
            continue
        relevance = _WHOLE_NUMBER.fullmatch(cells[-1])
        if len(cells) != 4 or not relevance or "#" not in cells[2]:
            raise InputError(f"{path}, line {number}: needs four values: topic, 0, NAME#SHOT and relevance")
        name, _, shot = cells[2].rpartition("#")
        shots = relevant.setdefault(cells[0], set())
        if int(relevance[1]) > 0:
            shots.add(shot_id(urllib.parse.unquote(name, errors="surrogateescape"), shot))
    return relevant


def run_topics(searcher: Searcher, topics: Mapping[str, Topic], depth: int = 1000) -> Run:
    names, run = searcher.names(), {}
    for name, topic in topics.items():
        hits = searcher.search(**topic, top=depth)
        run[name] = [
            (shot_id(names.stems[names.find(hit["video"])], hit["shot"]), hit["score"]) for hit in hits
        ]
    return run


def trec_run(run: Run) -> str:
    """Scores count down from the number of hits, since TREC's tools sort by score and reorder ties."""
    return "".join(
        f"{topic} Q0 {shot} {rank} {len(hits) + 1 - rank} lgss\n"
        for topic, hits in run.items()
        for rank, (shot, _) in enumerate(hits, start=1)
    )


def average_precision(shots: Sequence[str], relevant: Collection[str]) -> float:
    is_relevant = np.array([shot in relevant for shot in shots], bool)
    precision = is_relevant.cumsum() / np.arange(1, len(shots) + 1)
    return float(precision[is_relevant].sum() / len(relevant))


def score_run(run: Run, relevant: Mapping[str, set[str]]) -> dict[str, float]:
    """MAP and precision at fixed depths, over the run's topics that have a relevant shot."""
    judged = [
        ([shot for shot, _ in hits], relevant[topic]) for topic, hits in run.items() if relevant.get(topic)
    ]
    if not judged:
        raise InputError("no topic has a relevant shot in the qrels")
    scores = {"topics": len(judged), "map": float(np.mean([average_precision(*each) for each in judged]))}
    for depth in DEPTHS:
        found = [len(wanted.intersection(shots[:depth])) for shots, wanted in judged]
        scores[f"p{depth}"] = float(np.mean(found) / depth)
    return scores


def _judgements_of(topics: Collection[str], relevant: Mapping[str, set[str]]) -> dict[str, set[str]]:
    """Ids match as written. Failing that, 2 matches 2.0, since spreadsheets turn one into the other."""

    def plain(name: str) -> str:
        number = _WHOLE_NUMBER.fullmatch(name)
        return str(int(number[1])) if number else name

    unclaimed = {plain(name): shots for name, shots in relevant.items() if name not in topics}
    return {
        name: relevant[name] if name in relevant else unclaimed.pop(plain(name), set()) for name in topics
    }


def evaluate_search(
    searcher: Searcher, topics: str | Path, qrels: str | Path
) -> tuple[dict[str, float], Run]:
    """Runs the queries in the file `topics`, and scores them against the judgements in `qrels`.

    Returns:
      The number of "topics" with a relevant shot, their "map" and "p5" to "p30"; and every topic's hits.

    Raises:
      InputError: A file is malformed, or no topic has a relevant shot.
    """
    queries = read_topics(Path(topics))
    relevant = _judgements_of(queries, read_qrels(Path(qrels)))
    if unjudged := [name for name, shots in relevant.items() if not shots]:
        log.warning("%s: no relevant shot for %d topic(s), such as %s", qrels, len(unjudged), unjudged[0])
    run = run_topics(searcher, queries)
    return score_run(run, relevant), run
