"""The `lgss` command: it parses and prints. Commands import their work only when they run."""

import sys
from typing import Annotated

import typer

from lgss_jax import __version__
from lgss_jax.cli import data, labels, library, research, videos
from lgss_jax.cli.output import describe_error
from lgss_jax.cli.process import set_up
from lgss_jax.errors import InputError
from lgss_jax.support.progress import log

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(videos.app)
app.add_typer(library.app)
app.add_typer(labels.app)
app.add_typer(data.app)
app.add_typer(research.app)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"lgss-jax {__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Split films into shots and scenes."""


def main(*command: str) -> None:
    """Runs the command line, after the words in `command`."""
    set_up()
    try:
        app([*command, *sys.argv[1:]], prog_name="lgss")
    except (InputError, OSError) as error:
        log.error(describe_error(error))
        sys.exit(1)
