"""Commands that index, list and search a library of videos."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import lgss_jax
from lgss_jax.cli.options import (
    Crop,
    Json,
    MinShotLength,
    Overwrite,
    OwnConfig,
    Sensitivity,
    Videos,
    Weights,
    Workdir,
    load_model,
    shot_options,
    split_commas,
    weight_names,
)
from lgss_jax.cli.output import describe_error, print_json, print_table
from lgss_jax.errors import InputError
from lgss_jax.support.files import refuse_existing, write_text
from lgss_jax.support.progress import log
from lgss_jax.support.timecode import clock

if TYPE_CHECKING:
    from lgss_jax.retrieval.indexer import Change
    from lgss_jax.retrieval.queries import Hit

app = typer.Typer()

Index = Annotated[Path, typer.Option(help="The index's folder.")]
Stages = Annotated[
    list[str] | None, typer.Option(help="Any of siglip, feedback, text, story, nn, svm, graph.")
]
Descriptor = Annotated[str, typer.Option(help="What the rerankers see: siglip, or the paper's.")]
Sizes = Annotated[
    tuple[int, int, int, int] | None, typer.Option(help="N1 to N4: how many shots each stage gets.")
]

_LINE_WIDTH = 60


def _ranking(stages: list[str] | None, descriptor: str, sizes: tuple[int, ...] | None) -> "lgss_jax.Ranking":
    default = lgss_jax.Ranking()
    return lgss_jax.Ranking(tuple(split_commas(stages)) or default.stages, descriptor, sizes or default.sizes)


@app.command("index")
def index_videos(
    videos: Videos,
    index: Index,
    remove: Annotated[bool, typer.Option("--remove", help="Take these videos out of the index.")] = False,
    transcribe: Annotated[
        bool, typer.Option("--transcribe", help="Also index speech, with Whisper.")
    ] = False,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Look at three frames of every shot, not only of long ones.")
    ] = False,
    sensitivity: Sensitivity = None,
    min_shot_length: MinShotLength = None,
    crop: Crop = None,
    workdir: Workdir = None,
    config: OwnConfig = None,
    weights: Weights = None,
    as_json: Json = False,
) -> None:
    """Add videos to a search index, or keep it in step with a folder. Videos keep their shot settings."""

    def report(change: "Change") -> None:
        if change["status"] == "failed":
            log.error(describe_error(change["error"]))
            return
        log.info("%s: %s", change["video"], change["status"])
        if as_json:
            print_json(change)

    if remove:
        changes = lgss_jax.remove_videos(videos, index, report=report)
    else:
        changes = lgss_jax.update_index(
            videos,
            index,
            load_model(workdir, config),
            transcribe=transcribe,
            thorough=thorough,
            weights=weight_names(weights),
            report=report,
            **shot_options(sensitivity, min_shot_length, crop),
        )
    if any(change["status"] == "failed" for change in changes):
        raise typer.Exit(1)


@app.command()
def library(index: Index, as_json: Json = False) -> None:
    """List the videos of a search index."""
    videos = lgss_jax.list_videos(index)
    if as_json:
        for video in videos:
            print_json(video)
        return
    rows = (
        [
            video["name"],
            clock(video["seconds"]),
            video["shots"],
            video["scenes"],
            video["cues"],
            "yes" if video["transcribed"] else "no",
            "offline" if video["offline"] else "present",
        ]
        for video in videos
    )
    headings = ["video", "length", "shots", "scenes", "lines", "transcribed", "file"]
    print_table(f"{index}: {len(videos)} video(s)", headings, rows)


@app.command()
def transcript(
    index: Index,
    videos: Annotated[list[str] | None, typer.Argument(help="Videos or folders. Default: all.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write files into this folder.")
    ] = None,
    formats: Annotated[
        list[str] | None, typer.Option("--format", "-f", help="Any of srt, vtt, txt. Default: srt.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Print or export the subtitles and transcripts in a search index."""
    if formats and not output:
        raise InputError("--format needs a folder to write to; give one with -o")
    if output:
        chosen = split_commas(formats) or ["srt"]
        files = lgss_jax.export_transcripts(index, output, videos or (), chosen, overwrite=overwrite)
        log.info("Wrote %d file(s) to %s", len(files), output)
    if output and not as_json:
        return
    for words in lgss_jax.read_transcripts(index, videos or ()):
        if as_json:
            print_json(words)
        else:
            rows = [[f"{clock(max(line['start'], 0))}  {line['text']}"] for line in words["lines"]]
            title = f"{words['name']} ({words['track']})" if words["track"] else words["name"]
            print_table(title, [f"{len(rows)} line(s)"], rows)


@app.command()
def search(
    index: Index,
    text: Annotated[str, typer.Argument(help='What is seen or said. "Quoted words" must be said.')] = "",
    like: Annotated[list[str] | None, typer.Option(help="An example: a picture, or VIDEO#SHOT.")] = None,
    unlike: Annotated[list[str] | None, typer.Option(help="A negative example.")] = None,
    video: Annotated[list[str] | None, typer.Option(help="Search only this video or folder.")] = None,
    top: Annotated[int, typer.Option(min=1, help="How many hits.")] = 10,
    scenes: Annotated[bool, typer.Option("--scenes", help="Find scenes, not shots.")] = False,
    html: Annotated[Path | None, typer.Option(help="Write a contact sheet here.")] = None,
    stages: Stages = None,
    descriptor: Descriptor = "siglip",
    sizes: Sizes = None,
    weights: Weights = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Find shots by words and by example."""
    refuse_existing(html, overwrite)
    like, unlike, video = like or [], unlike or [], video or []
    ranking = _ranking(stages, descriptor, sizes)
    searcher = lgss_jax.Searcher(index, ranking, weight_names(weights))
    hits = searcher.search(text, like=like, unlike=unlike, videos=video, top=top, scenes=scenes)
    if html:
        sheet = lgss_jax.contact_sheet(
            text, hits, index, like=like, unlike=unlike, videos=video, scenes=scenes, ranking=ranking
        )
        write_text(html, sheet)
    if as_json:
        print_json({"hits": hits})
    else:
        _print_hits(text or f"Like {', '.join(like)}", hits)


def _print_hits(title: str, hits: "list[Hit]") -> None:
    def quoted(hit: "Hit") -> str:
        if not (line := hit["line"]):
            return ""
        text = line["text"] if len(line["text"]) <= _LINE_WIDTH else line["text"][: _LINE_WIDTH - 1] + "…"
        return f"{clock(max(line['start'], 0))} {text}"

    lines = ["line", *map(quoted, hits)]
    width = max(map(len, lines))  # The table would align text to the right.
    rows = (
        [
            f"{hit['name']}#{hit['shot']}{' (offline)' if hit['offline'] else ''}",
            hit["scene"] + 1,
            clock(hit["start"]),
            clock(hit["end"]),
            hit["score"],
            line.ljust(width),
        ]
        for hit, line in zip(hits, lines[1:], strict=True)
    )
    headings = ["shot", "scene", "start", "end", "score", lines[0].ljust(width)]
    print_table(title if hits else f"{title}: no hits", headings, rows)


@app.command("search-eval")
def search_eval(
    topics: Annotated[Path, typer.Argument(help="Queries, one JSON object a line.")],
    qrels: Annotated[Path, typer.Argument(help="TREC relevance judgements.")],
    index: Index,
    run: Annotated[Path | None, typer.Option(help="Write a TREC run file here.")] = None,
    stages: Stages = None,
    descriptor: Descriptor = "siglip",
    sizes: Sizes = None,
    weights: Weights = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Measure search: MAP, and precision at 5 to 30."""
    from lgss_jax.retrieval.evaluation import trec_run

    refuse_existing(run, overwrite)
    searcher = lgss_jax.Searcher(index, _ranking(stages, descriptor, sizes), weight_names(weights))
    scores, ranked = lgss_jax.evaluate_search(searcher, topics, qrels)
    if run:
        write_text(run, trec_run(ranked))
    if as_json:
        print_json(scores)
    else:
        print_table(str(topics), list(scores), [list(scores.values())])
