"""Finding labels files from any folder. The user's data folder lists those that `lgss review` has opened."""

import hashlib
import os
import shlex
from pathlib import Path

import platformdirs

from lgss_jax.errors import InputError
from lgss_jax.features.cache import content_id
from lgss_jax.scenes.decisions import Labels
from lgss_jax.support.files import atomic_path
from lgss_jax.support.progress import log

DEFAULT_NAME = "lgss-labels.sqlite"


def _list_folder() -> Path:
    return Path(os.environ.get("LGSS_DATA") or platformdirs.user_data_path("lgss-jax")) / "labels-files"


def remember(labels: Path) -> None:
    """Lists a labels file. Each has an entry of its own, so that two processes never write one file."""
    address = os.fsencode(labels.resolve())
    try:
        with atomic_path(_list_folder() / hashlib.sha256(address).hexdigest()[:32]) as scratch:
            scratch.write_bytes(address)
    except OSError as error:
        log.warning("%s will not be found from other folders: %s", labels, error)


def files_with_work(video: Path) -> list[Path]:
    """The labels files that hold work on a video: this folder's, the video's, then the latest opened."""
    entries = sorted(_list_folder().glob("[!.]*"), key=lambda entry: entry.stat().st_mtime, reverse=True)
    listed = [Path(os.fsdecode(entry.read_bytes())) for entry in entries]
    places = dict.fromkeys(
        path.resolve() for path in [Path(DEFAULT_NAME), video.parent / DEFAULT_NAME, *listed]
    )
    found = []
    for path in filter(os.path.isfile, places):
        content = content_id(video)
        try:
            if Labels(path).work(content).labellers:
                found.append(path)
        except InputError as error:
            log.warning("Could not look for decisions in %s", error)
    return found


def default_file(video: Path) -> Path:
    """Where a video's decisions go if no file is named: where they already are, else in this folder.

    A file with a name of the user's own is a separate project, and is used only when it is named.
    """
    return next((path for path in files_with_work(video) if path.name == DEFAULT_NAME), Path(DEFAULT_NAME))


def unused_decisions(video: str | Path, used: Path | None = None) -> str | None:
    """A message if a labels file other than `used` holds work on the video."""
    files = [path for path in files_with_work(Path(video)) if used is None or path != used.resolve()]
    if not files:
        return None
    names = ", ".join(Labels(files[0]).work(content_id(Path(video))).labellers)
    option = f"--labels {shlex.quote(str(files[0]))}"
    return f"{video}: the decisions by {names} are not used; to use them, pass {option}"
