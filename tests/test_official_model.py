"""Parity with the official PyTorch model, and importing its checkpoints.

data/official_model.npz is one run of that model with small random weights, less the audio branch, of
which only the logits are kept.
"""

import json
import pickle
from pathlib import Path

import jax
import numpy as np
import pytest
from conftest import lgss
from flax import traverse_util

import lgss_jax
from lgss_jax import InputError, SceneModel, losses
from lgss_jax.losses.classification import label_weights
from lgss_jax.models import LGSS
from lgss_jax.scenes.pytorch_checkpoint import convert_state_dict

REDUCED = Path(__file__).with_name("data") / "official_model.npz"
CLASS_WEIGHTS = (0.5, 5.0)


def section(golden, prefix):
    return {key.removeprefix(prefix): golden[key] for key in golden if key.startswith(prefix)}


def two_sequences(golden):
    return {name: np.stack([rows[:13], rows[10:]]) for name, rows in section(golden, "input/").items()}


@pytest.mark.parametrize("with_audio", [False, True])
def test_logits_loss_and_gradients(with_audio, request):
    golden = np.load(request.getfixturevalue("shared") / "golden/model.npz" if with_audio else REDUCED)
    variables, labels = convert_state_dict(section(golden, "state/")), golden["labels"]
    audio_vote = 0.0 if with_audio else 0.1 * golden["branch_logits/audio"]

    def loss(params):
        logits = LGSS(channels=16, lstm_units=12).apply(
            {**variables, "params": params}, two_sequences(golden)
        )
        logits = logits.reshape(20, 2) + audio_vote
        total = losses.cross_entropy(logits, labels, CLASS_WEIGHTS).sum()
        return total / label_weights(labels, CLASS_WEIGHTS).sum(), logits

    (value, logits), gradients = jax.jit(jax.value_and_grad(loss, has_aux=True))(variables["params"])
    np.testing.assert_allclose(logits, golden["logits"], atol=1e-5)
    np.testing.assert_allclose(value, golden["loss"], atol=1e-5)
    # Our one LSTM bias has the gradient of each of the official two.
    halved = {
        key: value / 2 if ".lstm.bias" in key else value for key, value in section(golden, "grad/").items()
    }
    ours = traverse_util.flatten_dict(gradients)
    expected = traverse_util.flatten_dict(convert_state_dict(halved)["params"])
    assert expected.keys() == {path for path in ours if "cnn" not in path}
    for path, gradient in expected.items():
        np.testing.assert_allclose(
            ours[path], gradient, atol=1e-4 * np.abs(gradient).max(), err_msg=str(path)
        )


def write_checkpoint(path, branch=""):
    state = {key: value for key, value in section(np.load(REDUCED), "state/").items() if branch in key}
    path.write_bytes(pickle.dumps({"state_dict": state, "epoch": 1}))
    return path


def imported_logits(workdir):
    model = SceneModel.load(workdir)
    features = {name: two_sequences(np.load(REDUCED))[name] for name in model.schema.shapes}
    return jax.jit(model.module.apply)(model.variables, features).reshape(20, 2)


def test_an_imported_checkpoint_gives_the_official_logits(tmp_path):
    golden, checkpoint = np.load(REDUCED), write_checkpoint(tmp_path / "model_best.pth.tar")
    result = json.loads(lgss("import-checkpoint", checkpoint, "--workdir", tmp_path / "run", "--json").stdout)
    assert sorted(result["modalities"]) == ["action", "cast", "place"]
    expected = golden["logits"] - 0.1 * golden["branch_logits/audio"]
    np.testing.assert_allclose(imported_logits(tmp_path / "run"), expected, atol=1e-5)
    with pytest.raises(InputError, match="already exists"):
        lgss_jax.import_checkpoint(checkpoint, tmp_path / "run")


@pytest.mark.parametrize(("branch", "ratio"), [("bnet_place", None), ("", (1, 0, 0, 0))])
def test_a_place_only_model_has_full_weight(tmp_path, branch, ratio):
    lgss_jax.import_checkpoint(write_checkpoint(tmp_path / "place.pth.tar", branch), tmp_path, ratio)
    np.testing.assert_allclose(imported_logits(tmp_path), np.load(REDUCED)["branch_logits/place"], atol=1e-5)
