"""Weights under the names of the official PyTorch model (github.com/AnyiRao/SceneSeg)."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from flax import traverse_util

from lgss_jax.data.schema import Schema
from lgss_jax.errors import InputError, local_path
from lgss_jax.models.inputs import Variables
from lgss_jax.models.lgss import PAPER_WEIGHTS
from lgss_jax.scenes.model import SceneModel
from lgss_jax.scenes.model_file import MODEL_FILE
from lgss_jax.scenes.networks import build_module
from lgss_jax.support.pickles import load_pickle
from lgss_jax.support.spectrogram import SPECTROGRAM_SHAPE

_MODALITIES = {"place": "place", "cast": "cast", "act": "action", "aud": "audio"}
_AUDIO_CONVOLUTIONS = 6


def import_checkpoint(
    path: str | Path, workdir: str | Path, ratio: Sequence[float] | None = None
) -> SceneModel:
    """Converts an official `model_best.pth.tar`, in either PyTorch format, into a model in `workdir`.

    Args:
      path: The checkpoint.
      workdir: Where `model.npz` is written.
      ratio: The weights of place, cast, action and audio, which the official config holds and its checkpoint
        does not. By default a lone branch has weight 1, and several have the paper's.

    Raises:
      InputError: If the file is not such a checkpoint, or `workdir` already holds a model.
    """
    target = local_path(workdir) / MODEL_FILE
    if target.exists():
        raise InputError(f"{target}: already exists; choose another workdir")
    contents = load_pickle(Path(path))
    try:
        variables = convert_state_dict(contents.get("state_dict", contents))
        branches = variables["params"]
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: not a checkpoint of the official LGSS model (missing or odd: {error})"
        ) from error
    first = next(iter(branches.values()))
    channels, taps_and_bias = first["clip"]["difference"].shape
    spec = {
        "module": "lgss",
        "context": taps_and_bias - 1,
        "channels": channels,
        "lstm_units": len(first["segment"]["forward_recurrent"]),
        "head_units": len(first["hidden"]["bias"]),
        "weights": _branch_weights(list(branches), ratio),
    }
    # The LSTM's input is the relation, which is as wide as the features, beside the difference.
    shapes: dict[str, tuple[int, ...]] = {
        name: SPECTROGRAM_SHAPE if name == "audio" else (len(branch["segment"]["forward_input"]) - channels,)
        for name, branch in branches.items()
    }
    model = SceneModel(spec, build_module(spec), variables, Schema(shapes, {}))
    model.save(target)
    return model


def _branch_weights(names: list[str], ratio: Sequence[float] | None) -> dict[str, float]:
    if ratio is None:
        return {name: PAPER_WEIGHTS[name] if len(names) > 1 else 1.0 for name in names}
    if len(ratio) != len(_MODALITIES):
        raise InputError("the ratio is four numbers: for place, cast, action and audio")
    weights = dict(zip(_MODALITIES.values(), ratio, strict=True))
    return {name: float(weights[name]) for name in names}


def convert_state_dict(state: Mapping[str, np.ndarray]) -> Variables:
    """The variables of `LGSS` for an official `state_dict`. The LSTM's two biases become their sum."""
    branches: dict[str, dict[str, np.ndarray]] = {}
    for key, value in state.items():
        if match := re.fullmatch(rf"(?:module\.)?bnet_({'|'.join(_MODALITIES)})\.(.+)", key):
            branches.setdefault(_MODALITIES[match[1]], {})[match[2]] = np.asarray(value, np.float32)
    flat = {}
    for modality, weights in branches.items():
        for path, value in _convert_branch(weights, modality == "audio").items():
            collection, *rest = path.split("/")
            flat[collection, modality, *rest] = value
    return traverse_util.unflatten_dict(flat)


def _convert_branch(weights: Mapping[str, np.ndarray], is_audio: bool) -> dict[str, np.ndarray]:
    out = {}
    convolutions = {"difference": "conv2"} if is_audio else {"difference": "cos.conv1", "relation": "conv1"}
    for ours, theirs in convolutions.items():
        taps, bias = weights[f"bnet.{theirs}.weight"], weights[f"bnet.{theirs}.bias"]
        out[f"params/clip/{ours}"] = np.column_stack([taps.reshape(len(taps), -1), bias])
    for direction, end in (("forward", "l0"), ("backward", "l0_reverse")):
        ours = f"params/segment/{direction}"
        out[f"{ours}_input"] = weights[f"lstm.weight_ih_{end}"].T
        out[f"{ours}_recurrent"] = weights[f"lstm.weight_hh_{end}"].T
        out[f"{ours}_bias"] = weights[f"lstm.bias_ih_{end}"] + weights[f"lstm.bias_hh_{end}"]
    layers = {"hidden": "fc1", "logits": "fc2"}
    if "bnet.audnet.fc.weight" in weights:
        layers["cnn/embed"] = "bnet.audnet.fc"
        for number in range(1, _AUDIO_CONVOLUTIONS + 1):
            layers[f"cnn/conv{number}"] = f"bnet.audnet.conv{number}"
            ours, theirs = f"cnn/norm{number}", f"bnet.audnet.bn{number}"
            out[f"params/{ours}/scale"] = weights[f"{theirs}.weight"]
            out[f"params/{ours}/bias"] = weights[f"{theirs}.bias"]
            out[f"batch_stats/{ours}/mean"] = weights[f"{theirs}.running_mean"]
            out[f"batch_stats/{ours}/var"] = weights[f"{theirs}.running_var"]
    for ours, theirs in layers.items():
        out[f"params/{ours}/kernel"] = np.moveaxis(weights[f"{theirs}.weight"], (0, 1), (-1, -2))
        out[f"params/{ours}/bias"] = weights[f"{theirs}.bias"]
    return out
