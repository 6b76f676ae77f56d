"""The base of every builder: it checks, counts and writes the films that a subclass finds."""

import abc
import collections
import contextlib
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, cast

import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordWriter
from tensorflow_datasets.core.dataset_builder import FileReaderBuilder

from lgss_jax.data import film_example
from lgss_jax.data.film_ref import FilmRef, refuse_repeats
from lgss_jax.data.folders import existing_folder
from lgss_jax.data.prepared import BuilderOptions, Statistics
from lgss_jax.data.schema import Schema
from lgss_jax.errors import InputError, local_path
from lgss_jax.film import UNKNOWN, Film
from lgss_jax.support.progress import log, progress_bar

ASSUMED_SHOTS = "films_with_assumed_shot_lengths"
_FILE_FORMAT = tfds.core.FileFormat.ARRAY_RECORD


class FilmBuilder(FileReaderBuilder, skip_registration=True):  # type: ignore[call-arg]
    """A dataset with one example, and one shard, per film, built from a folder that the user supplies.

    The folder is `source`, or else TFDS's `manual_dir`.

    Attributes:
      options: The keyword arguments that the subclass lists in `OPTIONS`.
      counts: Of the films' shots and labels, and of whatever the subclass masks, moves or assumes.
      choices: How the subclass read the files. Both end up in the dataset's statistics.
    """

    VERSION = tfds.core.Version(film_example.VERSION)
    SUPPORTED_VERSIONS: ClassVar = list(map(tfds.core.Version, film_example.OLDER_VERSIONS))
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Pass the folder that holds the data as manual_dir."
    CITATION = ""
    OPTIONS: tuple[str, ...] = ()
    NEEDS_SOURCE = True

    def __init__(
        self,
        *,
        source: str | Path | None = None,
        data_dir: str | Path | None = None,
        version: str | tfds.core.Version | None = None,
        file_format: str | tfds.core.FileFormat | None = None,
        **kwargs: Any,
    ) -> None:
        self.source = source
        given = {name: kwargs.pop(name) for name in self.OPTIONS if name in kwargs}
        self.options = cast(BuilderOptions, {key: value for key, value in given.items() if value is not None})
        self.counts: collections.Counter[str] = collections.Counter()
        self.choices: Statistics = {}
        _refuse_other_format(file_format or _FILE_FORMAT)
        folder = local_path(data_dir or tfds.core.constants.DATA_DIR)
        version = version or self._stored_version(folder)
        super().__init__(data_dir=data_dir, version=version, file_format=_FILE_FORMAT, **kwargs)

    @abc.abstractmethod
    def find_films(self, source: Path) -> dict[str, list[FilmRef]]:
        """The films of each split."""

    def leave_out(self, names: Sequence[str], where: Path, lack: str) -> None:
        """Refuses films that `lack` something or, with `skip_missing`, counts and reports them."""
        if not names:
            return
        problem = f"{where}: no {lack} for {len(names)} film(s), such as '{names[0]}'"
        if not self.options.get("skip_missing"):
            raise InputError(f"{problem}; add them, or pass --skip-missing to leave those films out")
        log.warning("%s. They are left out.", problem)
        self.counts["films_left_out"] += len(names)

    def _stored_version(self, data_dir: Path) -> str | None:
        """A dataset that an earlier release prepared is opened, not passed over for a new one."""
        versions = (film_example.VERSION, *film_example.OLDER_VERSIONS)
        return next((version for version in versions if (data_dir / self.name / version).is_dir()), None)

    def _info(self) -> tfds.core.DatasetInfo:
        # The features depend on the data: they are set when it is read, and restored with the dataset.
        return tfds.core.DatasetInfo(
            builder=self,
            description=inspect.cleandoc(type(self).__doc__ or ""),
            citation=self.CITATION,
            metadata=tfds.core.MetadataDict(),
        )

    def _download_and_prepare(
        self, dl_manager: tfds.download.DownloadManager, download_config: tfds.download.DownloadConfig
    ) -> None:
        _refuse_other_format(self.info.file_format)  # `download_and_prepare` takes one too.
        if download_config.num_shards is not None:
            raise InputError("num_shards cannot be set: each film is a shard")
        self.counts.clear()
        source = existing_folder(self.source or dl_manager.manual_dir) if self.NEEDS_SOURCE else Path()
        splits = self._chosen_films(source, download_config.max_examples_per_split)
        self._first_film: tuple[Schema, str] | None = None
        self._seconds = 0.0
        with progress_bar("Preparing", sum(map(len, splits.values()))) as advance:
            infos = [self._write_split(split, films, advance) for split, films in splits.items()]
        assert self._first_film is not None
        schema, _ = self._first_film
        self.info._features = film_example.example_features(schema)  # TFDS has no setter.
        self.info.set_splits(tfds.core.SplitDict(infos))
        self.info.metadata.update(
            films={split: [[film.name, film.group] for film in films] for split, films in splits.items()},
            statistics=self._statistics(schema),
        )
        self._warn_of_gaps(source, schema)

    def _chosen_films(self, source: Path, limit: int | None) -> dict[str, list[FilmRef]]:
        if limit is not None:
            if limit < 1:
                raise InputError(f"a split needs at least one film, not {limit}")
            self.choices["max_films_per_split"] = limit
        splits = {split: films for split, films in self.find_films(source).items() if films}
        if not splits:
            raise InputError(f"{source}: no films found. {self.MANUAL_DOWNLOAD_INSTRUCTIONS}")
        refuse_repeats(splits)
        return {split: films[:limit] for split, films in splits.items()}

    def _write_split(
        self, split: str, films: Sequence[FilmRef], advance: Callable[[], None]
    ) -> tfds.core.SplitInfo:
        template = tfds.core.ShardedFileTemplate(
            data_dir=self.data_path,
            dataset_name=self.name,
            split=split,
            filetype_suffix=_FILE_FORMAT.file_suffix,
        )
        size = 0
        for index, film in enumerate(films):
            path = Path(template.sharded_filepath(shard_index=index, num_shards=len(films)))
            _write_shard(path, film_example.encode_film(self._checked_film(film)))
            size += path.stat().st_size
            advance()
        return tfds.core.SplitInfo(split, [1] * len(films), size, filename_template=template)

    def _checked_film(self, ref: FilmRef) -> Film:
        """Loads, checks and counts a film. The first one fixes the dataset's modalities."""
        film = ref.load()
        if self._first_film is None:
            self._first_film = Schema.of(film), film.source
        schema, owner = self._first_film
        schema.match(film, owner)

        self._seconds += float(film.seconds[-1, 1])
        self.counts.update(videos=1, shots=len(film))
        if film.boundary is None:
            self.counts.update(masked_labels=len(film) - 1)
        else:
            self.counts.update(scenes=int((film.boundary == 1).sum()) + 1)
            self.counts.update(masked_labels=int((film.boundary == UNKNOWN).sum()))
        for name, mask in film.present.items():
            self.counts[f"masked_{name}_shots"] += int((~mask).sum())
            if not mask.any():
                self.counts[f"films_without_{name}"] += 1
        return film

    def _statistics(self, schema: Schema) -> Statistics:
        totals = {key: self.counts[key] for key in ("videos", "shots", "scenes")}
        hours = None if self.counts[ASSUMED_SHOTS] else round(self._seconds / 3600, 2)
        modalities = ", ".join(schema.shapes) or "none"
        return {**totals, "hours": hours, "modalities": modalities, **self.choices, **self.counts}

    def _warn_of_gaps(self, source: Path, schema: Schema) -> None:
        if not schema.shapes:
            log.warning(
                "%s: no features found. The dataset holds only shots and labels, and nothing can train "
                "on it. Add features, remove the dataset and prepare it again. %s",
                *(source, self.MANUAL_DOWNLOAD_INSTRUCTIONS),
            )
        if self.counts[ASSUMED_SHOTS]:
            log.warning(
                "%s: no shot lists found, so every shot is taken to last 4 s. AP, AUC and F1 do not use "
                "lengths; mIoU and recall at 3 s will not be comparable with published figures.",
                source,
            )


def _refuse_other_format(file_format: str | tfds.core.FileFormat) -> None:
    if file_format not in (_FILE_FORMAT, _FILE_FORMAT.value):
        raise InputError(f"file_format can only be '{_FILE_FORMAT.value}', not '{file_format}'")


def _write_shard(path: Path, record: bytes) -> None:
    try:
        with contextlib.closing(ArrayRecordWriter(str(path), "group_size:1,uncompressed")) as writer:
            writer.write(record)
    except RuntimeError as error:
        raise InputError(f"{path}: cannot be written ({error})") from error
