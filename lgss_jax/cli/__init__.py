"""The `lgss` command: it parses and prints. Commands import their work only when they run."""

import logging
import os
import sys

import typer

from lgss_jax.cli import data, labels, library, research, videos
from lgss_jax.cli.output import describe_error
from lgss_jax.errors import InputError
from lgss_jax.support.cache import cache_folder
from lgss_jax.support.progress import log

app = typer.Typer(
    help="Split films into shots and scenes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(videos.app)
app.add_typer(library.app)
app.add_typer(labels.app)
app.add_typer(data.app)
app.add_typer(research.app)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar swaps the stream to keep lines above itself.
        print(self.format(record), file=sys.stderr)


def main(*command: str) -> None:
    """Runs the command line, after the words in `command`."""
    log.handlers, log.propagate = [_StderrHandler()], False
    log.setLevel(logging.INFO)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    logging.getLogger("absl").setLevel(logging.ERROR)
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder() / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    try:
        app([*command, *sys.argv[1:]], prog_name="lgss")
    except (InputError, OSError) as error:
        log.error(describe_error(error))
        sys.exit(1)
