"""Commands that prepare data, train and measure."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import lgss_jax
from lgss_jax.cli.options import Json, Overwrite, OwnConfig
from lgss_jax.cli.output import print_json, print_scenes, print_table
from lgss_jax.cli.process import joined_hosts, reserve_device_memory
from lgss_jax.errors import InputError
from lgss_jax.support.progress import log

if TYPE_CHECKING:
    from ml_collections import ConfigDict

app = typer.Typer()

_HEADINGS = {
    "ap": "AP",
    "pooled_ap": "pooled AP",
    "miou": "mIoU",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "recall_at_3s": "recall@3s",
    "auc": "AUC",
    "pooled_f1": "pooled F1",
}
_TAKES_OVERRIDES = {"allow_extra_args": True, "ignore_unknown_options": True}
Config = Annotated[
    str, typer.Option(help="A config file or a shipped config's name. Override: --config.KEY=VALUE.")
]
Workdir = Annotated[Path, typer.Option(help="The run's folder.")]

Distributed = Annotated[
    bool, typer.Option("--distributed", help="Join the other hosts of a Slurm job or TPU slice.")
]
Coordinator = Annotated[str | None, typer.Option(help="HOST:PORT of process 0, to join hosts by hand.")]
Processes = Annotated[int | None, typer.Option(help="With --coordinator: how many processes there are.")]
ProcessId = Annotated[int | None, typer.Option(help="With --coordinator: this one's number, from 0.")]


def _configured(source: str, context: typer.Context) -> "ConfigDict":
    overrides, words = {}, iter(context.args)
    for word in words:
        key, has_value, value = word.removeprefix("--config.").partition("=")
        if not word.startswith("--config."):
            raise InputError(f"unexpected argument '{word}'; a config key is set with --config.KEY=VALUE")
        overrides[key] = value if has_value else next(words, "")
    return lgss_jax.load_config(source, overrides)


@app.command()
def demo(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new folder for the results.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run the whole pipeline on generated films, offline."""
    result = lgss_jax.demo(output)
    print_metrics(result, as_json)
    if not as_json:
        print_scenes(result["movie"], as_json)
    log.info("All these films are synthetic. See %s and %s", result["picture"], result["report"])


@app.command(context_settings=_TAKES_OVERRIDES)
def train(
    context: typer.Context,
    workdir: Workdir,
    config: Config = "paper",
    distributed: Distributed = False,
    coordinator: Coordinator = None,
    processes: Processes = None,
    process_id: ProcessId = None,
    as_json: Json = False,
) -> None:
    """Train a model. Run the same command again to resume."""
    reserve_device_memory()
    with joined_hosts(workdir, distributed, coordinator, processes, process_id):
        model = lgss_jax.train(_configured(config, context), workdir)
    if as_json:
        print_json({"workdir": str(workdir), **vars(model.decision)})


@app.command("eval")
def evaluate(
    workdir: Workdir,
    split: Annotated[str, typer.Option(help="train, val or test.")] = "test",
    data: Annotated[Path | None, typer.Option(help="Other films to test on, for transfer.")] = None,
    config: OwnConfig = None,
    model: Annotated[
        str | None,
        typer.Option(help="Test this model on --data: a path, OWNER/NAME on Hugging Face, or default."),
    ] = None,
    distributed: Distributed = False,
    coordinator: Coordinator = None,
    processes: Processes = None,
    process_id: ProcessId = None,
    as_json: Json = False,
) -> None:
    """Score a trained model before and after grouping, and save its predictions."""
    with joined_hosts(workdir, distributed, coordinator, processes, process_id):
        own = lgss_jax.load_config(config) if config else None
        result = lgss_jax.evaluate(workdir, split, data=data, config=own, model=model)
    print_metrics(result, as_json)


@app.command(context_settings=_TAKES_OVERRIDES)
def crossval(
    context: typer.Context,
    workdir: Workdir,
    config: Config = "paper",
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds to train for each fold.")] = 1,
    together: Annotated[
        int, typer.Option(min=1, help="Runs to train at once with vmap, for accelerators.")
    ] = 1,
    as_json: Json = False,
) -> None:
    """Cross-validate by film: train and test a model on each fold."""
    reserve_device_memory()
    print_metrics(lgss_jax.cross_validate(_configured(config, context), workdir, seeds, together), as_json)


@app.command()
def score(
    files: Annotated[list[Path], typer.Argument(help="Feature files that hold boundary and scores.")],
    threshold: Annotated[
        float | None, typer.Option(help="Choose cuts above this score. Default: as stored, or else 0.5.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score saved predictions, from this or any other model."""
    print_metrics(lgss_jax.score(files, threshold), as_json)


@app.command(context_settings=_TAKES_OVERRIDES)
def experiment(context: typer.Context, config: Config, workdir: Workdir, as_json: Json = False) -> None:
    """Run a table: --config=comparison, the paper's table3 to table7, or your own. Run it again to resume."""
    reserve_device_memory()
    result = lgss_jax.run_experiment(_configured(config, context), workdir)
    if as_json:
        return print_json(result)
    print(Path(result["markdown"]).read_text(encoding="utf-8"))


@app.command("import-checkpoint")
def import_checkpoint(
    checkpoint: Annotated[Path, typer.Argument(help="The official model_best.pth.tar.")],
    workdir: Workdir,
    ratio: Annotated[
        tuple[float, float, float, float] | None,
        typer.Option(help="Weights of place, cast, action and audio. Default: 1 if alone, else the paper's."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Convert a checkpoint of the official PyTorch model."""
    model = lgss_jax.import_checkpoint(checkpoint, workdir, ratio)
    branches = ", ".join(f"{name} (weight {weight:g})" for name, weight in model.spec["weights"].items())
    log.info("%s: a model over %s", workdir, branches)
    if as_json:
        print_json({"workdir": str(workdir), "model": model.spec, "modalities": model.schema.shapes})


@app.command("export-model")
def export_model(
    workdir: Workdir,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to upload.")],
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a trained model and its card as a folder for Hugging Face."""
    paths = lgss_jax.export_model(workdir, output, overwrite=overwrite)
    log.info("Wrote %s. Add its licence and its data's credit to the card before you upload it", output)
    if as_json:
        print_json({"files": list(map(str, paths))})


def print_metrics(result: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(result)
    stages = {"Scores": result}
    if "local" in result and result["local"]["films"] != result["films"]:
        stages = {"Before grouping": result["local"], "After grouping": result}
    for title, stage in stages.items():
        rows = [*stage["films"], {"film": "all films", **stage}]
        if any(stage.get("spread", {}).values()):
            rows.append({"film": "s.d. over seeds", **stage["spread"]})
        for name, row in stage.get("annotators", {}).items():
            rows.append({"film": f"annotator {name.removeprefix('annotator_')}", **row})
        print_table(
            title, ["film", *_HEADINGS.values()], ([row["film"], *map(row.get, _HEADINGS)] for row in rows)
        )
