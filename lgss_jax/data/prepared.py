"""Prepared datasets: running a builder by its name, and reading what it wrote. No TensorFlow."""

import contextlib
import functools
import importlib
import io
import pkgutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

import tensorflow_datasets as tfds

from lgss_jax.data.film_example import OLDER_VERSIONS, VERSION, decode_film
from lgss_jax.data.film_ref import FilmRef
from lgss_jax.errors import InputError
from lgss_jax.film import Film

Statistics = dict[str, str | int | float | None]


class BuilderOptions(TypedDict, total=False):
    """What `prepare` passes to a builder. Each takes only some; docs/datasets.md says which.

    Attributes:
      media: Where the videos, keyframes or feature files are, if not in the source folder.
      modalities: The ones to keep or extract.
      weights: For each role, the name or folder of the encoder that extracts.
      annotator: bbc: the number or folder name of the annotator whose labels are trained on.
      form: movie_scenes: which features to read: released, masrc or keyframes.
      mask_unsure: movie_scenes: whether a label of -1 is masked, and not a boundary.
      skip_missing: Whether films that lack all features, or labels, are left out and not refused.
      labels: arrays: the folder of label files, if not in the source folder.
      shots: arrays: the same for shot lists.
      label_marks: arrays: whether a 1 marks the shot at a scene's "end" or at its "start".
      fps: arrays: the frame rate of the shot lists.
      films: simulated: how many to draw.
    """

    media: str | Path
    modalities: Sequence[str]
    weights: Mapping[str, str]
    annotator: int | str
    form: str
    mask_unsure: bool
    skip_missing: bool
    labels: str | Path
    shots: str | Path
    label_marks: str
    fps: float
    films: int


def prepare(
    name: str,
    source: str | Path | None,
    output: str | Path,
    *,
    max_films: int | None = None,
    **options: Unpack[BuilderOptions],
) -> Statistics:
    """Builds a TFDS dataset from a folder. An interrupted or failed run leaves no dataset.

    Args:
      name: The builder: movie_scenes, bbc, ovsd, rai, arrays, feature_files or simulated.
      source: The folder that holds the dataset's files; None for simulated.
      output: The TFDS data folder. The dataset is written to NAME/VERSION under it.
      max_films: Keeps only so many films of each split, for a trial.
      **options: See `BuilderOptions`.

    Returns:
      `dataset`, `path`, the numbers of `videos`, `shots`, `scenes` and `hours`, the `modalities`, and
      counts of whatever was masked, moved or assumed.

    Raises:
      InputError: For an unknown name or option, a faulty or missing file, or a dataset that is already there.
    """
    builder_class = _builder_class(name)
    if unknown := sorted(options.keys() - set(builder_class.OPTIONS)):
        raise InputError(f"dataset '{name}' has no option '{unknown[0]}'")
    if (source is not None) != builder_class.NEEDS_SOURCE:
        need = "needs the folder that holds its files" if source is None else "reads no folder"
        raise InputError(f"dataset '{name}' {need}")
    builder = builder_class(source=source, data_dir=output, **options)
    if builder.data_path.exists():
        raise InputError(
            f"{builder.data_dir}: already holds this dataset; remove it or choose another folder"
        )
    config = tfds.download.DownloadConfig(try_download_gcs=False, max_examples_per_split=max_films)
    with contextlib.redirect_stdout(io.StringIO()):  # TFDS announces downloads that do not happen.
        builder.download_and_prepare(download_config=config)
    return {"dataset": name, "path": str(builder.data_dir), **builder.info.metadata["statistics"]}


def _builder_class(name: str) -> type[tfds.core.DatasetBuilder]:
    """Each public module of `lgss_jax.datasets` registers the builder of its own name."""
    package = importlib.import_module("lgss_jax.datasets")
    modules = pkgutil.iter_modules(package.__path__)
    names = [module.name for module in modules if not module.name.startswith("_")]
    if name not in names:
        raise InputError(f"no dataset '{name}'; there are {', '.join(names)}")
    return tfds.builder_cls(name)


def open_prepared(folder: Path) -> dict[str, list[FilmRef]]:
    """The films of each split of the dataset whose dataset_info.json is in `folder`."""
    try:
        builder = tfds.builder_from_directory(folder)
        splits = builder.info.metadata.get("films")
    except Exception as error:  # TFDS passes on whatever its parsers raise.
        raise InputError(f"{folder}: its JSON files are missing or damaged ({error})") from error
    if splits is None:
        raise InputError(f"{folder}: this TFDS dataset was not made by `lgss prepare`")
    if str(builder.version) not in (VERSION, *OLDER_VERSIONS):
        raise InputError(f"{folder}: dataset version {builder.version} is not known here; upgrade lgss-jax")

    found: dict[str, list[FilmRef]] = {split: [] for split in splits}
    for split, films in splits.items():
        for index, (name, group) in enumerate(films):
            origin = f"{folder} ({split}, film {name})"
            load = functools.partial(_read_film, builder, f"{split}[{index}:{index + 1}]", origin)
            found[split].append(FilmRef(name, origin, load, group))
    return found


def _read_film(builder: tfds.core.DatasetBuilder, split_slice: str, origin: str) -> Film:
    try:
        example = builder.as_data_source(split_slice)[0]
    except (RuntimeError, OSError, IndexError, ValueError) as error:
        raise InputError(f"{origin}: its shard is missing or damaged; prepare the dataset again") from error
    return decode_film(example, origin)
