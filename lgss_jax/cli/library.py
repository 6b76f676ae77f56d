"""Commands that index and search a library of videos."""

from pathlib import Path
from typing import Annotated, Any

import typer

import lgss_jax
from lgss_jax.cli.options import (
    Json,
    Overwrite,
    OwnConfig,
    Videos,
    Weights,
    Workdir,
    load_model,
    split_commas,
    weight_names,
)
from lgss_jax.cli.output import for_each, print_json, print_table
from lgss_jax.support.files import refuse_existing, write_text
from lgss_jax.support.progress import log
from lgss_jax.support.timecode import clock

app = typer.Typer()

Index = Annotated[Path, typer.Option(help="The index's folder.")]
Stages = Annotated[list[str] | None, typer.Option(help="Any of siglip, text, nn, svm, graph.")]
Descriptor = Annotated[str, typer.Option(help="What the rerankers see: siglip, or the paper's.")]
Sizes = Annotated[
    tuple[int, int, int, int] | None, typer.Option(help="N1 to N4: how many shots each stage gets.")
]


def _searcher(
    index: Path, stages: list[str] | None, descriptor: str, sizes: Any, weights: list[str] | None
) -> Any:
    given = {"stages": tuple(split_commas(stages)), "descriptor": descriptor, "sizes": sizes}
    ranking = lgss_jax.Ranking(**{key: value for key, value in given.items() if value})
    return lgss_jax.Searcher(index, ranking, weight_names(weights))


@app.command("index")
def index_videos(
    videos: Videos,
    index: Index,
    remove: Annotated[bool, typer.Option("--remove", help="Take these videos out of the index.")] = False,
    transcribe: Annotated[
        bool, typer.Option("--transcribe", help="Also index speech, with Whisper.")
    ] = False,
    workdir: Workdir = None,
    config: OwnConfig = None,
    weights: Weights = None,
    as_json: Json = False,
) -> None:
    """Add videos to a search index, or bring them up to date."""
    model: lgss_jax.SceneModel | str = "default" if remove else load_model(workdir, config)

    def change(video: Path) -> None:
        if remove:
            result = lgss_jax.remove_video(video, index)
        else:
            result = lgss_jax.index_video(
                video, index, model, transcribe=transcribe, weights=weight_names(weights)
            )
        log.info("%s: %s", video, result["status"])
        if as_json:
            print_json(result)

    for_each(videos, change)


@app.command()
def search(
    index: Index,
    text: Annotated[str, typer.Argument(help="What is seen or said.")] = "",
    like: Annotated[list[str] | None, typer.Option(help="An example: a picture, or VIDEO#SHOT.")] = None,
    unlike: Annotated[list[str] | None, typer.Option(help="A negative example.")] = None,
    video: Annotated[list[str] | None, typer.Option(help="Search only this video.")] = None,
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
    searcher = _searcher(index, stages, descriptor, sizes, weights)
    hits = searcher.search(
        text, like=like or (), unlike=unlike or (), videos=video or (), top=top, scenes=scenes
    )
    title = text or f"Like {', '.join(like or ())}"
    if html:
        write_text(html, lgss_jax.contact_sheet(title, hits, index))
    if as_json:
        return print_json({"hits": hits})
    rows = (
        [
            f"{Path(h['video']).name}#{h['shot']}",
            h["scene"] + 1,
            clock(h["start"]),
            clock(h["end"]),
            h["score"],
        ]
        for h in hits
    )
    print_table(title, ["shot", "scene", "start", "end", "score"], rows)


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
    scores, ranked = lgss_jax.evaluate_search(
        _searcher(index, stages, descriptor, sizes, weights), topics, qrels
    )
    if run:
        write_text(run, trec_run(ranked))
    if as_json:
        return print_json(scores)
    print_table(str(topics), list(scores), [list(scores.values())])
