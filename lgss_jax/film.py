"""The record that every stage shares, and its file format."""

import dataclasses
import json
import zipfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

from lgss_jax.errors import InputError
from lgss_jax.support.files import atomic_path, refuse_existing

FORMAT_VERSION = 1
UNKNOWN = -1
ASSUMED_FPS = 24.0
MAX_SHOTS = 200_000
MAX_FILE_BYTES = 16 * 2**30

# Keys of our own carry a slash, which leaves every other name free for a modality.
_FIELD_KEYS = {
    "shots": "shots",
    "boundary": "boundary",
    "scores": "scores",
    "fps": "fps",
    "times": "meta/times",
    "prediction": "meta/prediction",
    "uncalibrated": "meta/uncalibrated",
}
_MASK_PREFIX = "present/"
_ANNOTATOR_PREFIX = "meta/annotators/"
_LABELS = (UNKNOWN, 0, 1)


@dataclasses.dataclass(frozen=True, eq=False)
class Film:
    """One film's shots, with whatever is known about them. It is checked on construction.

    Attributes:
      shots: First and last frame of each shot.
      features: One array per modality, a row per shot.
      present: For modalities that lack some shots, which shots have them. The other rows are zeroed.
      boundary: 1 where a scene ends after the shot, 0 where it goes on, -1 where unknown.
      scores: A model's confidence in each cut.
      prediction: The cuts that the model chose.
      times: Start and end of each shot in seconds, from the video's timestamps.
      encoders: What made each modality.
      source: Where the film was read from, for messages.
      annotators: Where several people labelled the film, each one's `boundary` by name. Scores are
        reported against each; `boundary` is what a model trains on.
      media: Facts about the video that the film came from, as plain JSON data, for exports to editors.
      uncalibrated: The network's own probability for each cut, before calibration and grouping.

    Raises:
      InputError: If the arrays do not fit each other, or hold impossible values.
    """

    name: str
    shots: Int[np.ndarray, "shot 2"]
    features: Mapping[str, Float[np.ndarray, "shot ..."]] = dataclasses.field(default_factory=dict)
    present: Mapping[str, Bool[np.ndarray, " shot"]] = dataclasses.field(default_factory=dict)
    boundary: Int[np.ndarray, " cut"] | None = None
    scores: Float[np.ndarray, " cut"] | None = None
    prediction: Bool[np.ndarray, " cut"] | None = None
    fps: float | None = None
    times: Float[np.ndarray, "shot 2"] | None = None
    encoders: Mapping[str, str] = dataclasses.field(default_factory=dict)
    source: str = ""
    annotators: Mapping[str, Int[np.ndarray, " cut"]] = dataclasses.field(default_factory=dict)
    uncalibrated: Float[np.ndarray, " cut"] | None = None
    media: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        def store(field: str, value: object) -> None:
            object.__setattr__(self, field, value)

        store("source", self.source or self.name)
        store("shots", self._checked_shots())
        cuts = (len(self) - 1,)
        if self.boundary is not None:
            store("boundary", self._checked("boundary", self.boundary, cuts, _LABELS).astype(np.int8))
        annotators = {
            name: self._checked(_ANNOTATOR_PREFIX + name, labels, cuts, _LABELS).astype(np.int8)
            for name, labels in self.annotators.items()
        }
        store("annotators", annotators)
        if self.prediction is not None:
            store("prediction", self._checked("prediction", self.prediction, cuts, (0, 1)).astype(bool))
        if self.scores is not None:
            store("scores", self._checked("scores", self.scores, cuts).astype(np.float64))
        if self.uncalibrated is not None:
            store("uncalibrated", self._checked("uncalibrated", self.uncalibrated, cuts).astype(np.float64))
        if self.times is not None:
            store("times", self._checked("times", self.times, (len(self), 2)).astype(np.float64))
        if self.fps is not None:
            store("fps", float(self._checked("fps", np.squeeze(self.fps), ())))
            if self.fps <= 0:
                raise self.error(f"'fps' is {self.fps}; leave it out if it is unknown")
        if strays := sorted(self.present.keys() - self.features.keys()):
            raise self.error(f"there is a mask for '{strays[0]}' but no such modality")
        masks = {
            name: self._checked(_MASK_PREFIX + name, mask, (len(self),), (0, 1)).astype(bool)
            for name, mask in self.present.items()
        }
        store("present", masks)
        store("features", {name: self._checked_modality(name) for name in sorted(self.features)})

    def __len__(self) -> int:
        return len(self.shots)

    def error(self, cause: str) -> InputError:
        """An error that names where the film came from."""
        return InputError(f"{self.source}: {cause}")

    def replace(self, **changes: Any) -> Self:
        """A checked copy with these attributes changed."""
        return dataclasses.replace(self, **changes)

    def mask(self, modality: str) -> Bool[np.ndarray, " shot"]:
        """Which shots have the modality."""
        return self.present.get(modality, np.ones(len(self), bool))

    def with_modalities(self, names: Collection[str]) -> Self:
        """The same film with only these modalities, all of which it must have."""
        if missing := [name for name in names if name not in self.features]:
            raise self.error(f"no modality '{missing[0]}' (it has: {', '.join(self.features) or 'none'})")
        kept = {
            field: {name: value for name, value in getattr(self, field).items() if name in names}
            for field in ("features", "present", "encoders")
        }
        return self if len(names) == len(self.features) else self.replace(**kept)

    def part(self, first: int, last: int) -> Self:
        """Shots `first` to `last`, with their features and labels."""
        shots, cuts = slice(first, last + 1), slice(first, last)
        per_shot = {name: getattr(self, name) for name in ("shots", "times")}
        per_cut = {name: getattr(self, name) for name in ("boundary", "scores", "prediction", "uncalibrated")}
        return self.replace(
            **{name: rows[shots] for name, rows in per_shot.items() if rows is not None},
            **{name: rows[cuts] for name, rows in per_cut.items() if rows is not None},
            features={name: rows[shots] for name, rows in self.features.items()},
            present={name: mask[shots] for name, mask in self.present.items()},
            annotators={name: labels[cuts] for name, labels in self.annotators.items()},
        )

    def without_features(self, **changes: Any) -> Self:
        """`replace`, which also drops every modality."""
        return self.replace(features={}, present={}, encoders={}, **changes)

    @property
    def seconds(self) -> Float[np.ndarray, "shot 2"]:
        """Start and end of each shot: from timestamps, else from `fps`, else at 24 frames a second."""
        if self.times is not None:
            return self.times
        return (self.shots + np.array([0, 1])) / (self.fps or ASSUMED_FPS)

    @property
    def edges(self) -> Float[np.ndarray, " shot+1"]:
        """When each shot starts, and when the last one ends."""
        return np.append(self.seconds[:, 0], self.seconds[-1, 1])

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The contents of this film's feature file."""
        fields = {key: getattr(self, field) for field, key in _FIELD_KEYS.items()}
        if self.media:
            fields["meta/media"] = json.dumps(dict(self.media))
        return {
            **{key: np.asarray(value) for key, value in fields.items() if value is not None},
            **self.features,
            **{_MASK_PREFIX + name: mask for name, mask in self.present.items()},
            **{_ANNOTATOR_PREFIX + name: labels for name, labels in self.annotators.items()},
            "meta/version": np.asarray(FORMAT_VERSION),
            "meta/encoders": np.asarray(json.dumps(dict(self.encoders))),
        }

    @classmethod
    def from_arrays(cls, name: str, arrays: Mapping[str, Any], source: str = "") -> Self:
        """The film that `to_arrays` describes."""
        rest = dict(arrays)
        version = rest.pop("meta/version", FORMAT_VERSION)
        if not np.array_equal(version, FORMAT_VERSION):
            raise InputError(f"{source}: format version {version} is not known here; upgrade lgss-jax")
        if "shots" not in rest:
            raise InputError(f"{source}: no 'shots' array, so this is not a feature file")
        fields = {field: rest.pop(key, None) for field, key in _FIELD_KEYS.items()}
        encoders = json.loads(str(rest.pop("meta/encoders", "{}")))
        fields["media"] = json.loads(str(rest.pop("meta/media", "{}")))

        def take_group(prefix: str) -> dict[str, np.ndarray]:
            keys = [key for key in rest if key.startswith(prefix)]
            return {key.removeprefix(prefix): rest.pop(key) for key in keys}

        fields["present"] = take_group(_MASK_PREFIX)
        fields["annotators"] = take_group(_ANNOTATOR_PREFIX)
        return cls(name, features=rest, encoders=encoders, source=source, **fields)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Reads a feature file; the film takes the file's name.

        Raises:
          InputError: If it is missing, damaged, too large, or holds pickles.
        """
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
                    raise InputError(f"{path}: unpacks to over {MAX_FILE_BYTES >> 30} GB, the limit")
            with np.load(path, allow_pickle=False) as arrays:
                return cls.from_arrays(Path(path).stem, arrays, str(path))
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"{path}: {error.strerror or error}") from error
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise InputError(f"{path}: truncated, damaged or not an .npz file ({error})") from error
        except (ValueError, MemoryError) as error:
            raise InputError(f"{path}: holds something other than plain arrays ({error})") from error

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Writes a feature file, whole or not at all.

        Raises:
          InputError: If the file exists and `overwrite` is not set.
        """
        refuse_existing(Path(path), overwrite)
        with atomic_path(Path(path)) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            # np.savez would take a modality called "file" for its own argument.
            for key, array in self.to_arrays().items():
                with archive.open(f"{key}.npy", "w", force_zip64=True) as entry:
                    np.lib.format.write_array(entry, array, allow_pickle=False)

    def _checked(
        self, key: str, value: ArrayLike, shape: tuple[int, ...], allowed: tuple[int, ...] = ()
    ) -> np.ndarray:
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            raise self.error(f"'{key}' holds {array.dtype} values, not numbers")
        if array.shape != shape:
            raise self.error(f"'{key}' has shape {array.shape}, but {len(self)} shots need {shape}")
        if not np.isfinite(array).all():
            where = f" in row {np.argwhere(~np.isfinite(array))[0, 0]}" if shape else ""
            raise self.error(f"'{key}' has a NaN or infinite value{where}")
        if allowed and (wrong := array[~np.isin(array, allowed)]).size:
            raise self.error(f"'{key}' holds {wrong[0]}; it may hold only {allowed}")
        return array

    def _checked_shots(self) -> Int[np.ndarray, "shot 2"]:
        shape = np.shape(self.shots)
        if len(shape) != 2 or shape[1] != 2 or not shape[0]:
            raise self.error(f"'shots' has shape {shape}; it needs a first and last frame for each shot")
        if len(self) > MAX_SHOTS:
            raise self.error(f"{len(self):,} shots is over the limit of {MAX_SHOTS:,}")
        given = self._checked("shots", self.shots, shape)
        shots = given.astype(np.int64)
        faults = {
            "is not given in whole frames from 0": ((shots != given) | (shots < 0)).any(axis=1),
            "ends before it starts": shots[:, 1] < shots[:, 0],
            "is out of order": (np.diff(shots, axis=0, prepend=-1) <= 0).any(axis=1),
        }
        for cause, faulty in faults.items():
            if faulty.any():
                raise self.error(f"shot {faulty.argmax()} {cause}: {given[faulty.argmax()].tolist()}")
        return shots

    def _checked_modality(self, name: str) -> Float[np.ndarray, "shot ..."]:
        rows = np.asarray(self.features[name])
        if not name or "/" in name or name in _FIELD_KEYS.values():
            raise self.error(f"'{name}' cannot be the name of a modality")
        if rows.dtype.kind != "f" or not rows.ndim or 0 in rows.shape[1:]:
            raise self.error(f"modality '{name}' must be floats, a row per shot: {rows.dtype} {rows.shape}")
        if len(rows) != len(self):
            raise self.error(f"modality '{name}' has {len(rows)} rows for {len(self)} shots")
        if name in self.present and rows[~self.present[name]].any():
            rows = rows.copy()
            rows[~self.present[name]] = 0
        if rows.dtype != np.float16:
            with np.errstate(over="ignore"):
                rows = rows.astype(np.float32, copy=False)
        rows = rows[:, None] if rows.ndim == 1 else rows
        return self._checked(name, rows, rows.shape)


def as_film(film: Film | str | Path) -> Film:
    return film if isinstance(film, Film) else Film.load(film)


def scene_spans(ends_scene: Bool[np.ndarray, " cut"]) -> Int[np.ndarray, "scene 2"]:
    """First and last shot of each scene."""
    last = np.flatnonzero(np.append(ends_scene, True))
    return np.stack([np.append(0, last[:-1] + 1), last], axis=1)
