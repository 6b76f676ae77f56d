"""TFDS datasets of films: the builders' shared base, and reading what they wrote. No TensorFlow."""

import abc
import collections
import contextlib
import functools
import importlib
import inspect
import io
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordWriter
from jaxtyping import Int
from tensorflow_datasets.core import dataset_builder
from tensorflow_datasets.core.utils import gcs_utils
from tensorflow_datasets.proto import tf_example_pb2

from lgss_jax.data.film_ref import FilmRef, refuse_repeats
from lgss_jax.data.schema import Schema
from lgss_jax.errors import InputError
from lgss_jax.film import UNKNOWN, Film
from lgss_jax.support.progress import progress_bar

# Otherwise TFDS asks Google's bucket about every dataset that it opens.
gcs_utils._is_gcs_disabled = True

MAX_EXAMPLE_BYTES = 2**31 - 2**26  # A protocol buffer holds 2 GB.


class FilmBuilder(dataset_builder.FileReaderBuilder, skip_registration=True):  # type: ignore[call-arg]
    """A dataset with one example, and one shard, per film, built from a folder that the user supplies.

    The folder is `source`, or else TFDS's `manual_dir`. A subclass may count whatever it masks or
    changes in `notes`, and take the keyword arguments that it lists in `OPTIONS`.
    """

    VERSION = tfds.core.Version("1.0.0")
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Pass the folder that holds the data as manual_dir."
    CITATION = ""
    OPTIONS: tuple[str, ...] = ()

    def __init__(self, *, source: str | Path | None = None, **kwargs: Any) -> None:
        self.source = source
        self.options = {name: kwargs.pop(name) for name in self.OPTIONS if name in kwargs}
        self.notes: dict[str, Any] = collections.defaultdict(int)
        super().__init__(**{"file_format": "array_record", **kwargs})

    @abc.abstractmethod
    def find_films(self, source: Path) -> dict[str, list[FilmRef]]:
        """The films of each split."""

    def _info(self) -> tfds.core.DatasetInfo:
        # The features depend on the data: they are set when it is read, and restored with the dataset.
        return tfds.core.DatasetInfo(
            builder=self,
            description=inspect.cleandoc(type(self).__doc__ or ""),
            citation=self.CITATION,
            metadata=tfds.core.MetadataDict(),
        )

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        source = Path(self.source or dl_manager.manual_dir)
        if not source.is_dir():
            raise InputError(f"{source}: not a folder")
        self._splits = {split: films for split, films in self.find_films(source).items() if films}
        if not self._splits:
            raise InputError(f"{source}: no films found. {self.MANUAL_DOWNLOAD_INSTRUCTIONS}")
        refuse_repeats(self._splits)
        self._first: tuple[Schema, str] | None = None
        self._totals: Any = collections.Counter()
        with progress_bar("Preparing", sum(map(len, self._splits.values()))) as advance:
            infos = [self._write_split(split, refs, advance) for split, refs in self._splits.items()]
        self.info.set_splits(tfds.core.SplitDict(infos))
        self.info.metadata.update(
            films={split: [[ref.name, ref.group] for ref in refs] for split, refs in self._splits.items()},
            statistics={**self._totals, "hours": round(self._totals["hours"], 2), **self.notes},
        )

    def _write_split(self, split: str, refs: list[FilmRef], advance: Callable[[], None]) -> Any:
        # TFDS's own writer holds six copies of an example, and a film with spectrograms is 400 MB.
        template, size = self._get_filename_template(split_name=split), 0
        for index, ref in enumerate(refs):
            path = template.sharded_filepath(shard_index=index, num_shards=len(refs))
            _write_record(str(path), self._checked_example(ref).SerializeToString())
            size += path.stat().length
            advance()
        return tfds.core.SplitInfo(split, [1] * len(refs), size, filename_template=template)

    def _checked_example(self, ref: FilmRef) -> Any:
        """Loads, checks and counts a film. The first one fixes the dataset's features."""
        film = ref.load()
        if self._first is None:
            self._first = Schema.of(film), ref.origin
            self.info._features = _features(self._first[0])
        self._first[0].match(film, self._first[1])
        if sum(4 * rows.size for rows in film.features.values()) > MAX_EXAMPLE_BYTES:
            raise film.error("its features are over the 2 GB that a TFDS example holds; use it as a file")
        labels = np.full(len(film) - 1, UNKNOWN, np.int8) if film.boundary is None else film.boundary
        self._totals.update(
            videos=1,
            shots=len(film),
            scenes=int((labels == 1).sum()) + (film.boundary is not None),
            hours=float(film.seconds[-1, 1]) / 3600,
            masked_labels=int((labels == UNKNOWN).sum()),
            **{f"masked_{name}_shots": int((~mask).sum()) for name, mask in film.present.items()},
        )
        return _example(film, labels)


def _write_record(path: str, record: bytes) -> None:
    try:
        with contextlib.closing(ArrayRecordWriter(path, "group_size:1,uncompressed")) as writer:
            writer.write(record)
    except RuntimeError as error:
        raise InputError(f"{path}: cannot be written ({error})") from error


def _example(film: Film, labels: Int[np.ndarray, " cut"]) -> Any:
    """The film as `_features` describes it."""
    fields: dict[str, Any] = {
        "shots": film.shots,
        "boundary": np.append(labels, np.int8(UNKNOWN)),
        "fps": np.array([film.fps or 0.0]),
        "seconds": film.seconds,
        **{f"features/{name}": np.asarray(rows, np.float32) for name, rows in film.features.items()},
        **{f"present/{name}": film.mask(name) for name in film.features},
    }
    texts = {"name": film.name, **{f"encoders/{name}": film.encoders.get(name, "") for name in film.features}}
    example = tf_example_pb2.Example()
    for key, value in (fields | texts).items():
        data = value.encode(errors="replace") if isinstance(value, str) else value.tobytes()
        example.features.feature[key].bytes_list.value.append(data)
    return example


def _features(schema: Schema) -> tfds.features.FeaturesDict:
    def rows(dtype: type, *shape: int) -> tfds.features.Tensor:
        return tfds.features.Tensor(shape=(None, *shape), dtype=dtype, encoding="bytes")

    return tfds.features.FeaturesDict(
        {
            "name": tfds.features.Text(),
            "shots": rows(np.int64, 2),
            "boundary": rows(np.int8),
            "fps": rows(np.float64),
            "seconds": rows(np.float64, 2),
            "features": {name: rows(np.float32, *shape) for name, shape in schema.shapes.items()},
            "present": {name: rows(np.bool_) for name in schema.shapes},
            "encoders": {name: tfds.features.Text() for name in schema.shapes},
        }
    )


def prepare(name: str, source: str | Path, output: str | Path, **options: Any) -> dict[str, Any]:
    """Builds the TFDS dataset `name` from the folder `source`, under `output`; returns its statistics."""
    package = importlib.import_module("lgss_jax.datasets")
    names = [
        module.name for module in pkgutil.iter_modules(package.__path__) if not module.name.startswith("_")
    ]
    if name not in names:
        raise InputError(f"no dataset '{name}'; there are {', '.join(names)}")
    builder_class = type(tfds.builder(name, data_dir=output, try_gcs=False))
    if unknown := sorted(options.keys() - set(builder_class.OPTIONS)):
        raise InputError(f"dataset '{name}' has no option '{unknown[0]}'")
    builder = builder_class(source=source, data_dir=output, **options)
    if builder.is_prepared():
        raise InputError(
            f"{builder.data_dir}: already holds this dataset; remove it or choose another folder"
        )
    with contextlib.redirect_stdout(io.StringIO()):  # TFDS announces downloads that do not happen.
        builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
    return {"dataset": name, "path": str(builder.data_dir), **builder.info.metadata["statistics"]}


def open_prepared(folder: Path) -> dict[str, list[FilmRef]]:
    """The films of the one prepared dataset in or under `folder`."""
    builder = tfds.builder_from_directory(folder)
    if "films" not in builder.info.metadata:
        raise InputError(f"{folder}: this TFDS dataset was not made by `lgss prepare`")

    def load(split: str, index: int, origin: str) -> Film:
        try:
            example = builder.as_data_source(f"{split}[{index}:{index + 1}]")[0]
        except (RuntimeError, OSError, IndexError, ValueError) as error:
            raise InputError(
                f"{origin}: its shard is missing or damaged; prepare the dataset again"
            ) from error
        return Film(
            name=example["name"].decode(),
            shots=example["shots"],
            boundary=example["boundary"][:-1],
            fps=float(example["fps"][0]) or None,
            times=example["seconds"],
            features=example["features"],
            present={name: mask for name, mask in example["present"].items() if not mask.all()},
            encoders={name: text.decode() for name, text in example["encoders"].items() if text},
            source=origin,
        )

    def reference(split: str, index: int, name: str, group: str) -> FilmRef:
        origin = f"{folder} ({split}, film {name})"
        return FilmRef(name, origin, functools.partial(load, split, index, origin), group)

    return {
        split: [reference(split, index, *film) for index, film in enumerate(films)]
        for split, films in builder.info.metadata["films"].items()
    }
