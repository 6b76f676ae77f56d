"""Reading pickles and PyTorch files."""

import os
import pickle
import zipfile

import numpy as np
import pytest
from conftest import lgss
from dataset_helpers import DATA

import lgss_jax
from lgss_jax import InputError
from lgss_jax.support.pickles import load_pickle


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    data = pickle.dumps({"0000": Payload(str(tmp_path / "ran"))})
    (tmp_path / "plain.pkl").write_bytes(data)
    with zipfile.ZipFile(tmp_path / "torch.pth", "w") as archive:
        archive.writestr("archive/data.pkl", data)
    for name in ("plain.pkl", "torch.pth"):
        with pytest.raises(InputError, match=f"{name}: refused: it needs posix.mkdir"):
            load_pickle(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["zip.pth.tar", "legacy.pth.tar"])
def test_both_pytorch_formats(name):
    contents = load_pickle(DATA / name)
    assert contents["epoch"] == 3
    np.testing.assert_equal(contents["state_dict"]["view"], np.arange(12, dtype="f").reshape(3, 4).T[1:])


@pytest.mark.parametrize("is_zip", [True, False])
def test_the_official_checkpoint(shared, tmp_path, is_zip):
    torch = pytest.importorskip("torch")
    golden = np.load(shared / "golden/model.npz")
    state = {
        key.removeprefix("state/"): torch.tensor(golden[key]).float()
        for key in golden
        if key.startswith("state/")
    }
    torch.save(
        {"state_dict": state, "epoch": 1},
        tmp_path / "model_best.pth.tar",
        _use_new_zipfile_serialization=is_zip,
    )
    lgss("import-checkpoint", tmp_path / "model_best.pth.tar", "--workdir", tmp_path / "run")
    model = lgss_jax.SceneModel.load(tmp_path / "run")
    features = {name: golden[f"input/{name}"][None, :13] for name in model.schema.shapes}
    logits = model.module.apply(
        model.variables, features, {name: np.ones((1, 13), bool) for name in features}
    )
    np.testing.assert_allclose(logits[0], golden["logits"][:10], atol=1e-5)
