"""A pretrained model's configuration and tensors, and what tells it from any other."""

import dataclasses
import functools
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import safetensors
from jaxtyping import Float
from numpy.typing import DTypeLike

from lgss_jax.errors import InputError
from lgss_jax.features.encoders.hub import CONFIG, ModelFiles, damaged
from lgss_jax.features.identity import RELEASED_INPUT, Identity, Provenance

_SAMPLES, _SAMPLE_BYTES = 256, 4096
_BOOKKEEPING = ("_name_or_path", "transformers_version")  # Saving a model again changes these alone.
_GEMMA_VOCABULARY = 256_000
_TIMM_RESNETS = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")  # timm gives no model_type.


class _WeightFile(NamedTuple):
    path: Path
    reader: safetensors.safe_open


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A model's files, and how they are to be run. `open_checkpoint` makes one.

    Attributes:
      float32: Rules out bfloat16, which is otherwise used where it is faster.
      input_version: Which preparation of pictures the network applies.
    """

    files: ModelFiles
    float32: bool = False
    input_version: int = RELEASED_INPUT

    @property
    def name(self) -> str:
        return self.files.name

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        return _Config(self.name, self.files.read_json(CONFIG))

    @property
    def kind(self) -> str:
        if self.config.get("architecture") in _TIMM_RESNETS:
            return "resnet"
        return str(self.config.get("model_type") or self.config.get("architecture"))

    @property
    def is_siglip2(self) -> bool:
        """SigLIP 2 calls itself siglip too. Its vocabulary tells it apart."""
        return self.config.get("text_config", {}).get("vocab_size") == _GEMMA_VOCABULARY

    @functools.cached_property
    def file_of_tensor(self) -> dict[str, _WeightFile]:
        found: dict[str, _WeightFile] = {}
        for path in self.files.weight_paths():
            try:
                file = safetensors.safe_open(path, "numpy", backend="pread")
            except safetensors.SafetensorError as error:
                raise damaged(path) from error
            found |= dict.fromkeys(file.keys(), _WeightFile(path, file))
        return found

    @functools.cached_property
    def names_and_prefixes(self) -> set[str]:
        paths = [name.split(".") for name in self.file_of_tensor]
        return {".".join(path[: depth + 1]) for path in paths for depth in range(len(path))}

    def tensors(self, matrix_dtype: DTypeLike = np.float32) -> "Tensors":
        return Tensors(self, "", matrix_dtype)

    @functools.cached_property
    def provenance(self) -> Provenance:
        return Provenance(f"{self.kind}:{self._sampled_hash()}", self._digest(), self.files.source)

    @property
    def identity(self) -> str:
        """What is stored with this checkpoint's features."""
        return str(Identity((self.provenance,), self.input_version, self.float32))

    def _digest(self) -> str:
        """Of the configuration and all the weights."""
        config = {key: value for key, value in self.config.items() if key not in _BOOKKEEPING}
        parts = [config, *map(self.files.digest, self.files.weight_paths())]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]

    def _sampled_hash(self) -> str:
        """All that release 0.1 knew a checkpoint by, and so all that its models and indexes can match."""
        digest = hashlib.sha256(str(sorted(self.file_of_tensor)).encode())
        path = self.files.weight_paths()[0]
        with path.open("rb") as file:
            for offset in np.linspace(0, path.stat().st_size, _SAMPLES, endpoint=False, dtype=int):
                file.seek(offset)
                digest.update(file.read(_SAMPLE_BYTES))
        return digest.hexdigest()[:12]


class _Config(dict[str, Any]):
    """A configuration whose missing keys are the user's problem, and are reported as such."""

    def __init__(self, model: str, values: dict[str, Any]) -> None:
        super().__init__(values)
        self.update({key: _Config(model, value) for key, value in values.items() if isinstance(value, dict)})
        self._model = model

    def __missing__(self, key: str) -> None:
        raise InputError(f"{self._model}: its {CONFIG} has no '{key}'")


def open_checkpoint(address: str, kinds: tuple[str, ...], stored: Identity | None = None) -> Checkpoint:
    """The model at FOLDER, NAME or NAME@REVISION. The same files give the same object, so they load once.

    Args:
      kinds: The architectures that will do.
      stored: Has it run as it did when the features with this identity were made.

    Raises:
      InputError: If it cannot be found, or is of another architecture.
    """
    files = ModelFiles.find(address)
    plain = _shared(Checkpoint(files))
    if plain.kind not in kinds:
        raise InputError(f"{address}: is a {plain.kind} model, where {' or '.join(kinds)} is needed")
    if stored:
        return _shared(Checkpoint(files, stored.float32 or _float32_is_asked(), stored.input_version))
    return _shared(Checkpoint(files, _float32_is_asked(), _input_version(plain)))


def _input_version(checkpoint: Checkpoint) -> int:
    if _setting("LGSS_ENCODER_INPUT", "auto", "0.1") == "0.1":
        return RELEASED_INPUT
    return 2 if checkpoint.kind == "dinov2" or checkpoint.is_siglip2 else RELEASED_INPUT


@functools.lru_cache(32)
def _shared(checkpoint: Checkpoint) -> Checkpoint:
    """The first of equal checkpoints, with what it has read already."""
    return checkpoint


def _float32_is_asked() -> bool:
    return _setting("LGSS_ENCODER_PRECISION", "auto", "float32") == "float32"


def _setting(variable: str, *choices: str) -> str:
    """An environment variable's value. The first choice is its default."""
    value = os.environ.get(variable) or choices[0]
    if value not in choices:
        raise InputError(f"{variable} is '{value}'; it can be {' or '.join(choices)}")
    return value


@dataclasses.dataclass(frozen=True)
class Tensors:
    """A checkpoint's tensors under a prefix. `tensors / "encoder"` goes a level down, as with paths.

    Attributes:
      matrix_dtype: What `matrix` returns, and so what the layers that are read from here multiply in.
    """

    checkpoint: Checkpoint
    prefix: str
    matrix_dtype: DTypeLike

    def __truediv__(self, name: str | int) -> Self:
        return dataclasses.replace(self, prefix=f"{self.prefix}{name}.")

    def __contains__(self, name: str) -> bool:
        """Whether there is a tensor of this name, or any under it."""
        return self.prefix + name in self.checkpoint.names_and_prefixes

    def __getitem__(self, name: str) -> Float[np.ndarray, "..."]:
        return self.matrix(name, np.float32)

    def get(self, name: str) -> Float[np.ndarray, "..."] | None:
        return self.matrix(name, np.float32) if name in self else None

    def matrix(self, name: str, dtype: DTypeLike | None = None) -> Float[np.ndarray, "..."]:
        tensor = self._file_with(name).reader.get_tensor(self.prefix + name)
        return tensor.astype(dtype or self.matrix_dtype, copy=False)

    def rows(self, name: str, numbers: Sequence[int]) -> Float[np.ndarray, "row width"]:
        """Some rows of a table, without reading the rest."""
        with safetensors.safe_open(self._file_with(name).path, "numpy", backend="mmap") as file:
            table = file.get_slice(self.prefix + name)
            return np.concatenate([table[number : number + 1] for number in numbers]).astype(np.float32)

    def _file_with(self, name: str) -> _WeightFile:
        import ml_dtypes  # noqa: F401  Teaches NumPy bfloat16, which many checkpoints use. It is slow to load.

        if self.prefix + name not in self.checkpoint.file_of_tensor:
            raise self.unsupported(f"has no tensor {self.prefix}{name}")
        return self.checkpoint.file_of_tensor[self.prefix + name]

    def numbered(self) -> Iterator[Self]:
        """The parts called 0, 1, 2 and so on. There is at least one."""
        yield self / 0
        number = 1
        while str(number) in self:
            yield self / number
            number += 1

    def unsupported(self, cause: str) -> InputError:
        name, kind = self.checkpoint.name, self.checkpoint.kind
        return InputError(f"{name}: {cause}, so this variant of {kind} is not supported")
