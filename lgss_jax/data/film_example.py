"""A film as a TFDS example: the layout of a prepared dataset."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.proto import tf_example_pb2

from lgss_jax.data.schema import Schema
from lgss_jax.film import UNKNOWN, Film

VERSION = "1.1.0"
OLDER_VERSIONS = ("1.0.0",)  # Without `annotators`.
MAX_FEATURE_BYTES = 2**31 - 2**26  # A protocol buffer holds 2 GB; the rest is for shots and labels.


def example_features(schema: Schema) -> tfds.features.FeaturesDict:
    """How TFDS decodes what `encode_film` writes."""

    def rows(dtype: type, *shape: int) -> tfds.features.Tensor:
        return tfds.features.Tensor(shape=(None, *shape), dtype=dtype, encoding="bytes")

    return tfds.features.FeaturesDict(
        {
            "name": tfds.features.Text(),
            "shots": rows(np.int64, 2),
            "boundary": rows(np.int8),
            "annotators": tfds.features.Text(),  # JSON, since films may have different ones.
            "fps": rows(np.float64),
            "seconds": rows(np.float64, 2),
            "features": {name: rows(np.float32, *shape) for name, shape in schema.shapes.items()},
            "present": {name: rows(np.bool_) for name in schema.shapes},
            "encoders": {name: tfds.features.Text() for name in schema.shapes},
        }
    )


def encode_film(film: Film) -> bytes:
    """The serialised example. TFDS's own encoder would hold six copies of the features."""
    if sum(rows.size for rows in film.features.values()) * np.float32().itemsize > MAX_FEATURE_BYTES:
        raise film.error("its features are over the 2 GB that a TFDS example holds; use it as a file")
    # A label per shot, not per cut: TFDS cannot decode the empty array of a film of one shot.
    labels = np.full(len(film), UNKNOWN, np.int8)
    if film.boundary is not None:
        labels[:-1] = film.boundary
    fields: dict[str, str | np.ndarray] = {
        "name": film.name,
        "shots": film.shots,
        "boundary": labels,
        "annotators": json.dumps({name: cuts.tolist() for name, cuts in film.annotators.items()}),
        "fps": np.array([film.fps or 0.0]),
        "seconds": film.seconds,
    }
    for name, rows in film.features.items():
        fields[f"features/{name}"] = np.asarray(rows, np.float32)
        fields[f"present/{name}"] = film.mask(name)
        fields[f"encoders/{name}"] = film.encoders.get(name, "")
    example = tf_example_pb2.Example()
    for key, value in fields.items():
        data = value.encode(errors="replace") if isinstance(value, str) else value.tobytes()
        example.features.feature[key].bytes_list.value.append(data)
    return example.SerializeToString()


def decode_film(example: Mapping[str, Any], source: str) -> Film:
    """The film in an example that TFDS has decoded. `source` is for messages."""
    annotators = json.loads(example.get("annotators", "{}"))
    return Film(
        name=example["name"].decode(),
        shots=example["shots"],
        boundary=example["boundary"][:-1],
        annotators={name: np.array(cuts, np.int8) for name, cuts in annotators.items()},
        fps=float(example["fps"][0]) or None,
        times=example["seconds"],
        features=example["features"],
        present={name: mask for name, mask in example["present"].items() if not mask.all()},
        encoders={name: text.decode() for name, text in example["encoders"].items() if text},
        source=source,
    )
