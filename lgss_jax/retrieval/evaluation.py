"""Search quality, in TREC's terms and files."""

import json
import urllib.parse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lgss_jax.errors import InputError
from lgss_jax.retrieval.queries import Searcher
from lgss_jax.support.text_rows import read_text

DEPTHS = (5, 10, 15, 20, 30)
Run = dict[str, list[tuple[str, float]]]


def shot_id(video: str, shot: int) -> str:
    """NAME#SHOT, with the name quoted so that it holds no space."""
    return f"{urllib.parse.quote(Path(video).stem)}#{shot}"


def read_topics(path: Path) -> dict[str, dict[str, Any]]:
    """A JSON object per line: "id", and any of "words", "like", "unlike" and "videos"."""
    topics: dict[str, dict[str, Any]] = {}
    kinds = {"words": str, "like": list, "unlike": list, "videos": list}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        try:
            if line.strip():
                topic = json.loads(line)
                [name] = str(topic.pop("id")).removesuffix(".0").split()
                if name in topics or not all(isinstance(value, kinds[key]) for key, value in topic.items()):
                    raise ValueError(name)
                topics[name] = topic
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"{path}, line {number}: needs a JSON object with a new id, and words, like, unlike or videos"
            ) from None
    return topics


def read_qrels(path: Path) -> dict[str, set[str]]:
    """Each topic's relevant shots, from rows of: topic, 0, NAME#SHOT, relevance."""
    relevant: dict[str, set[str]] = {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        cells = [cell.strip('"') for cell in line.replace(",", " ").replace(";", " ").split()]
        if not cells or (not relevant and not any("#" in cell[1:] for cell in cells)):
            continue  # Blank, or a heading.
        if len(cells) != 4 or not cells[3].lstrip("-").isdigit():
            raise InputError(f"{path}, line {number}: needs four values: topic, 0, NAME#SHOT and relevance")
        relevant.setdefault(cells[0], set()).update([cells[2]] * (int(cells[3]) > 0))
    return relevant


def run_topics(searcher: Searcher, topics: Mapping[str, Mapping[str, Any]], depth: int = 1000) -> Run:
    stems = [Path(video["path"]).stem for video in searcher.store.videos()]
    if len(set(stems)) < len(stems):
        raise InputError(
            f"{searcher.store.folder}: two videos share a name, so their shots cannot be told apart in a run"
        )
    return {
        name: [
            (shot_id(hit["video"], hit["shot"]), hit["score"]) for hit in searcher.search(**topic, top=depth)
        ]
        for name, topic in topics.items()
    }


def trec_run(run: Run) -> str:
    """Scores count down from the number of hits, since TREC's tools sort by score and reorder ties."""
    return "".join(
        f"{topic} Q0 {shot} {rank} {len(hits) + 1 - rank} lgss\n"
        for topic, hits in run.items()
        for rank, (shot, _) in enumerate(hits, start=1)
    )


def score_run(run: Run, relevant: Mapping[str, set[str]]) -> dict[str, float]:
    """MAP and precision at fixed depths, over the run's topics that have a relevant shot."""

    def measures(hits: Sequence[tuple[str, float]], wanted: set[str]) -> list[float]:
        found = np.array([shot in wanted for shot, _ in hits], float)
        precision = found.cumsum() / np.arange(1, len(found) + 1)
        return [found @ precision / len(wanted), *(found[:depth].sum() / depth for depth in DEPTHS)]

    rows = [measures(hits, relevant[topic]) for topic, hits in run.items() if relevant.get(topic)]
    if not rows:
        raise InputError("no topic has a relevant shot in the qrels")
    return {
        "topics": len(rows),
        **dict(zip(["map", *(f"p{d}" for d in DEPTHS)], np.mean(rows, axis=0).tolist(), strict=True)),
    }


def evaluate_search(
    searcher: Searcher, topics: str | Path, qrels: str | Path
) -> tuple[dict[str, float], Run]:
    relevant = read_qrels(Path(qrels))
    run = run_topics(searcher, read_topics(Path(topics)))
    return score_run(run, relevant), run
