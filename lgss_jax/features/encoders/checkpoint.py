"""Finding pretrained weights by name or in a folder, and reading them."""

import errno
import functools
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from lgss_jax.errors import InputError
from lgss_jax.support.progress import log

_WEIGHTS = "model.safetensors"
_PROJECTIONS = {"q": "q_proj", "k": "k_proj", "v": "v_proj", "out": "out_proj"}


def attention_names(ours: str, theirs: str, projections: Mapping[str, str] = _PROJECTIONS) -> dict[str, str]:
    return {f"{ours}/{short}": f"{theirs}.{name}" for short, name in projections.items()}


CLIP_LAYER = {
    **attention_names("attention", "self_attn"),
    **{"norm1": "layer_norm1", "norm2": "layer_norm2", "fc1": "mlp.fc1", "fc2": "mlp.fc2"},
}
ENCODER_LAYER = {
    **attention_names("attention", "self_attn"),
    **{"norm1": "self_attn_layer_norm", "norm2": "final_layer_norm", "fc1": "fc1", "fc2": "fc2"},
}
DECODER_LAYER = {
    **ENCODER_LAYER,
    **attention_names("cross", "encoder_attn"),
    "cross_norm": "encoder_attn_layer_norm",
}


class Checkpoint:
    """A model on Hugging Face, fetched only if it is not cached yet, or a folder with the same files."""

    def __init__(self, name: str, *kinds: str) -> None:
        self.name = name
        self.config = self.read_json("config.json")
        self.kind = str(self.config.get("model_type"))
        if self.kind not in kinds:
            raise InputError(f"{name}: is a {self.kind} model, where {' or '.join(kinds)} is needed")

    def file(self, filename: str) -> Path:
        if Path(self.name).is_dir():
            if not (path := Path(self.name, filename)).is_file():
                raise InputError(f"{self.name}: has no {filename}")
            return path
        import huggingface_hub as hub

        try:
            if isinstance(cached := hub.try_to_load_from_cache(self.name, filename), str):
                return Path(cached)
            log.info("Downloading %s of %s", filename, self.name)
            return Path(hub.hf_hub_download(self.name, filename))
        except Exception as error:  # The hub's client raises many kinds.
            if getattr(error, "errno", None) == errno.ENOSPC:
                raise InputError(
                    f"{self.name}: no room for the download; free some or set HF_HOME"
                ) from error
            raise InputError(
                f"{self.name}: could not download {filename} ({type(error).__name__}). Check the name and "
                "the connection and run the command again, or name a folder that holds the model. "
                "`--modalities colour` needs no download"
            ) from error

    def read_json(self, filename: str) -> dict[str, Any]:
        path = self.file(filename)
        try:
            return json.loads(path.read_text(encoding="utf-8"))
        except ValueError as error:
            raise _damaged(path) from error

    @functools.cached_property
    def _tensors(self) -> Any:
        path = self.file(_WEIGHTS)
        try:
            return safetensors.safe_open(path, "numpy", backend="pread")
        except safetensors.SafetensorError as error:
            raise _damaged(path) from error

    @functools.cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self._tensors.keys())

    @functools.cached_property
    def identity(self) -> str:
        """The same for the same weights, wherever they lie. Samples of the file are enough to tell."""
        digest, path = hashlib.sha256(str(sorted(self._names)).encode()), self.file(_WEIGHTS)
        with path.open("rb") as file:
            for offset in np.linspace(0, path.stat().st_size, 256, endpoint=False, dtype=int):
                file.seek(offset)
                digest.update(file.read(4096))
        return f"{self.kind}:{digest.hexdigest()[:12]}"

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def tensor(self, name: str) -> np.ndarray:
        if name not in self:
            raise InputError(
                f"{self.name}: has no tensor {name}, so this variant of {self.kind} is not supported"
            )
        return self._tensors.get_tensor(name).astype(np.float32, copy=False)

    def _path(self, name: str) -> Any:
        if name in self:
            return name
        return {"weight": f"{name}.weight", **({"bias": f"{name}.bias"} if f"{name}.bias" in self else {})}

    def _paths(self, prefix: str, names: Mapping[str, str]) -> dict[str, Any]:
        tree: dict[str, Any] = {}
        for ours, theirs in names.items():
            outer, _, inner = ours.rpartition("/")
            (tree.setdefault(outer, {}) if outer else tree)[inner] = self._path(prefix + theirs)
        return tree

    def part(self, name: str) -> Any:
        """A tensor, or a layer's weight and bias."""
        return self.parts("", {"part": name})["part"]

    def parts(self, prefix: str, names: Mapping[str, str]) -> dict[str, Any]:
        """The parts that `names` maps to, nested where its keys have a slash."""
        import jax  # With cached features, this module is all that is needed.

        return jax.tree.map(self.tensor, self._paths(prefix, names))

    def layers(self, prefix: str, names: Mapping[str, str]) -> dict[str, Any]:
        """Every numbered layer under `prefix`, stacked, as `Transformer` takes them."""
        import jax

        numbers = {
            int(name[len(prefix) + 1 :].split(".")[0])
            for name in self._names
            if name.startswith(f"{prefix}.")
        }
        layers = [self._paths(f"{prefix}.{number}.", names) for number in sorted(numbers or {0})]
        # A kind of tensor at a time, so that the weights are never held twice.
        return jax.tree.map(lambda *paths: jax.device_put(np.stack(list(map(self.tensor, paths)))), *layers)


def _damaged(path: Path) -> InputError:
    return InputError(f"{path}: incomplete or damaged; delete {path.resolve()} and run the command again")
