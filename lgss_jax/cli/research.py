"""Commands that prepare data, train and measure."""

from pathlib import Path
from typing import Annotated, Any

import typer

import lgss_jax
from lgss_jax.cli.output import Json, print_json, print_metrics, print_table
from lgss_jax.errors import InputError
from lgss_jax.progress import log

app = typer.Typer()

_TAKES_OVERRIDES = {"allow_extra_args": True, "ignore_unknown_options": True}
Config = Annotated[
    str, typer.Option(help="A config file or a shipped config's name. Override: --config.KEY=VALUE.")
]
Workdir = Annotated[Path, typer.Option(help="The run's folder.")]
OwnConfig = Annotated[str | None, typer.Option(help="The run's config, if it defines a module of your own.")]


def _configured(source: str, context: typer.Context) -> Any:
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
    log.info("These films are synthetic. Their predicted and true scenes: %s", result["picture"])


@app.command()
def prepare(
    name: Annotated[str, typer.Argument(help="feature_files")],
    source: Annotated[Path, typer.Argument(help="The folder that holds the dataset's files.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The TFDS data folder.")],
    as_json: Json = False,
) -> None:
    """Build a TFDS dataset, and print its statistics."""
    statistics = lgss_jax.prepare(name, source, output)
    if as_json:
        return print_json(statistics)
    print_table(statistics.pop("path"), ["dataset", statistics.pop("dataset")], statistics.items())


@app.command(context_settings=_TAKES_OVERRIDES)
def train(context: typer.Context, workdir: Workdir, config: Config = "paper", as_json: Json = False) -> None:
    """Train a model. Run the same command again to resume."""
    model = lgss_jax.train(_configured(config, context), workdir)
    if as_json:
        print_json({"workdir": str(workdir), **vars(model.decision)})


@app.command("eval")
def evaluate(
    workdir: Workdir,
    split: Annotated[str, typer.Option(help="train, val or test.")] = "test",
    data: Annotated[Path | None, typer.Option(help="Other films to test on, for transfer.")] = None,
    config: OwnConfig = None,
    as_json: Json = False,
) -> None:
    """Score a trained model before and after grouping, and save its predictions."""
    own = lgss_jax.load_config(config) if config else None
    print_metrics(lgss_jax.evaluate(workdir, split, data=data, config=own), as_json)


@app.command(context_settings=_TAKES_OVERRIDES)
def crossval(
    context: typer.Context,
    workdir: Workdir,
    config: Config = "paper",
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds to train for each fold.")] = 1,
    as_json: Json = False,
) -> None:
    """Cross-validate by film: train and test a model on each fold."""
    print_metrics(lgss_jax.cross_validate(_configured(config, context), workdir, seeds), as_json)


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
