"""Finding, reading and writing `model.npz`: a JSON header, and the weights by their paths."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
from flax import traverse_util

from lgss_jax.config import Record
from lgss_jax.errors import InputError, local_path
from lgss_jax.models.inputs import Variables
from lgss_jax.support.files import atomic_path
from lgss_jax.support.progress import log

FORMAT_VERSION = 1
MODEL_FILE = "model.npz"
DEFAULT_MODEL = Path(__file__).parents[1] / "default_model.npz"
_HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>\S+))?")


def find_model(source: str | Path) -> Path:
    """The file of "default", of a path, or of OWNER/NAME[@REVISION] on Hugging Face."""
    path = local_path(source)
    if source == "default":
        return DEFAULT_MODEL
    file = path / MODEL_FILE if path.is_dir() else path
    if file.is_file():
        return file
    # A slip in a path under a folder that exists must not fetch a stranger's model.
    name = _HUB_NAME.fullmatch(path.as_posix())
    if name and not Path(path.parts[0]).exists() and path.suffix != ".npz":
        return _download(name["repository"], name["revision"])
    raise InputError(f"{source}: no trained model here. If training was interrupted, run it again")


def _download(repository: str, revision: str | None) -> Path:
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(repository, MODEL_FILE, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    log.info("Downloading %s from Hugging Face", repository)
    try:
        return Path(hub.hf_hub_download(repository, MODEL_FILE, revision=revision))
    except Exception as error:  # The hub's client raises many kinds.
        raise InputError(
            f"{repository}: no trained model at this path, and Hugging Face gave none of this name "
            f"({type(error).__name__})"
        ) from error


def write_model(file: Path, header: Record, variables: Variables) -> None:
    arrays = traverse_util.flatten_dict(variables, sep="/")
    with atomic_path(file) as scratch, scratch.open("wb") as output:
        np.savez(output, header=json.dumps({"version": FORMAT_VERSION, **header}), **arrays)


def read_model(file: Path) -> tuple[Record, Variables]:
    try:
        with np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(str(arrays.pop("header")))
        version = header["version"]
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError, TypeError) as error:
        raise InputError(f"{file}: truncated, damaged or not a model file") from error
    if version != FORMAT_VERSION:
        raise InputError(f"{file}: format version {version} is not known here; upgrade lgss-jax")
    return header, traverse_util.unflatten_dict(arrays, sep="/")
