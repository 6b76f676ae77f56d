"""The exports that the page offers, written to a temporary folder for the browser to fetch."""

import shutil
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from lgss_jax.errors import InputError
from lgss_jax.exports.formats import FORMATS, export
from lgss_jax.labelling.export import export_labels
from lgss_jax.labelling.films import ReviewedFilm

Subject = Literal["scenes", "shots", "labels"]
OFFERED: dict[Subject, Sequence[str]] = {"scenes": FORMATS, "shots": FORMATS, "labels": ("training",)}


class Downloads:
    """`modalities` and `weights` make the features of the training files."""

    def __init__(self, modalities: Sequence[str], weights: Mapping[str, str] | None = None) -> None:
        self._modalities, self._weights = modalities, weights
        self._folder = tempfile.TemporaryDirectory(prefix="lgss-downloads-")
        self._ready: dict[str, Path] = {}

    def prepare(self, film: ReviewedFilm, subject: Subject, format_name: str) -> str:
        """Writes an export, as one file, and returns the ticket that `take` wants."""
        if format_name not in OFFERED[subject]:
            raise InputError(f"there is no format '{format_name}' for {subject}")
        ticket = uuid.uuid4().hex
        folder = Path(self._folder.name) / ticket
        if subject == "labels":
            video, crop = film.footage.path, film.footage.settings.crop
            path = folder / f"{video.stem}.training"
            export_labels(
                video,
                path,
                film.store.path,
                film.labeller,
                self._modalities,
                crop=crop,
                weights=self._weights,
            )
        elif subject == "shots":
            footage = film.mended_footage()
            [path] = export(footage.detected.with_spans(footage.shots), folder, [format_name])
        else:
            [path] = export(film.scenes(), folder, [format_name])
        if path.is_dir():
            archive = shutil.make_archive(str(path), "zip", folder, path.name)
            shutil.rmtree(path)
            path = Path(archive)
        self._ready[ticket] = path
        return ticket

    def take(self, ticket: str) -> Path | None:
        """The file, once only. The caller deletes it."""
        return self._ready.pop(ticket, None)

    def close(self) -> None:
        self._folder.cleanup()
