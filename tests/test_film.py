import numpy as np
import pytest

from lgss_jax import Film, InputError, synthetic_film
from lgss_jax.film import scene_spans

PLAIN = {
    "shots": np.array([[0, 9], [10, 19], [25, 30]]),
    "boundary": np.array([0, 1]),
    "place": np.ones((3, 4), np.float32),
}


def test_round_trip(tmp_path):
    film = synthetic_film(0, 20, {"cast": 3, "file": 2, "version": (2, 2)})
    film = film.replace(scores=np.linspace(0, 1, 19), prediction=np.arange(19) % 2, times=film.seconds + 0.5)
    film = film.replace(
        annotators={"ann": np.arange(19) % 2}, media={"name": "a.mp4"}, uncalibrated=film.scores / 2
    )
    film.save(tmp_path / "a.npz")
    loaded = Film.load(tmp_path / "a.npz")
    np.testing.assert_equal(vars(loaded), vars(film) | {"name": "a", "source": str(tmp_path / "a.npz")})
    assert loaded.part(2, 5).annotators["ann"].tolist() == [0, 1, 0]


def test_plain_file_loads(tmp_path):
    np.savez(tmp_path / "plain.npz", **PLAIN, loudness=np.arange(3.0))
    film = Film.load(tmp_path / "plain.npz")
    assert (film.name, film.fps, film.features["loudness"].shape) == ("plain", None, (3, 1))
    assert scene_spans(film.boundary == 1).tolist() == [[0, 1], [2, 2]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"place": np.array([[1.0], [np.nan], [1.0]])}, "'place' has a NaN or infinite value in row 1"),
        ({"place": np.full((3, 2), 1e300)}, "NaN or infinite"),
        ({"place": np.ones((4, 2))}, "4 rows for 3 shots"),
        ({"boundary": np.zeros(3)}, "'boundary' has shape"),
        ({"boundary": np.array([0, 2])}, "'boundary' holds 2"),
        ({"shots": np.array([[0, 9], [20, 29], [10, 19]])}, "shot 2 is out of order"),
        ({"shots": np.array([[0, 9], [15, 12], [20, 29]])}, "shot 1 ends before it starts"),
        ({"shots": np.array([[0, 0.5], [1, 2], [3, 4]])}, "whole frames"),
        ({"fps": 0}, "'fps' is 0"),
        ({"meta/version": 99}, "format version 99"),
        ({"title": np.array("Sintel")}, "'title' must be floats"),
        ({"place": np.array([{}, {}, {}])}, "other than plain arrays"),
    ],
)
def test_bad_file_names_itself_and_the_cause(tmp_path, change, cause):
    np.savez(tmp_path / "bad.npz", **{**PLAIN, **change})
    with pytest.raises(InputError, match=f"bad.npz: .*{cause}"):
        Film.load(tmp_path / "bad.npz")


@pytest.mark.parametrize("share", [0, 0.3, 0.99])
def test_truncated_file(tmp_path, share):
    path = tmp_path / "cut.npz"
    np.savez_compressed(path, **PLAIN)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"cut\.npz: truncated"):
        Film.load(path)


def test_masked_rows_may_hold_anything():
    film = Film("a", PLAIN["shots"], {"cast": np.array([[1.0], [np.nan], [2.0]])}, {"cast": [1, 0, 1]})
    assert film.features["cast"].ravel().tolist() == [1, 0, 2]


def test_save_does_not_overwrite(tmp_path):
    (tmp_path / "a.npz").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        synthetic_film(0, 5).save(tmp_path / "a.npz")
    assert (tmp_path / "a.npz").read_text() == "mine"
