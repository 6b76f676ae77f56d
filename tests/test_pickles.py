"""Reading pickles and PyTorch files."""

import os
import pickle
import zipfile

import numpy as np
import pytest
from dataset_helpers import DATA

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
