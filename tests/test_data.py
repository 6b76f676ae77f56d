import sys
import tarfile
from pathlib import Path

import lgss_jax.datasets  # noqa: F401
import numpy as np
import pytest
import tensorflow_datasets as tfds
from conftest import write_films
from dataset_helpers import names_by_split, write

from lgss_jax import InputError, prepare, synthetic_film
from lgss_jax.data.splits import find_films, split_films


def test_folds_test_each_film_once(films):
    folds = [split_films(films, 3, fold) for fold in range(3)]
    everything = sorted(path.stem for path in films.iterdir())
    assert sorted(film.name for fold in folds for film in fold["test"]) == everything
    for fold in folds:
        assert sorted(film.name for split in fold.values() for film in split) == everything


def test_folds_are_dealt_as_the_first_release_dealt_them(tmp_path):
    for name in "abcdefg":
        write(tmp_path / ("bbc" if name < "d" else "ovsd") / f"{name}.npz", "")
    dealt = [split_films(tmp_path, 3, fold, seed) for fold, seed in ((0, 0), (2, 7), (-1, 0))]
    assert [["".join(film.name for film in split) for split in own.values()] for own in dealt] == [
        ["ae", "bf", "cdg"],
        ["bd", "cef", "ag"],
        ["abef", "cdg", ""],
    ]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("train/a train/bbc/b Validation/x/y/c", {"train": ["a", "b"], "val": ["c"]}),
        ("all/bbc/a all/ovsd/more/b all/.hidden/c", {"films": ["a", "b"]}),
        ("bbc/train/a bbc/test/b ovsd/train/c", {"train": ["a", "c"], "test": ["b"]}),
        ("a run/model run/predictions/final/a", {"films": ["a"]}),
    ],
)
def test_nested_films_are_found(tmp_path, files, expected, caplog):
    for name in files.split():
        write(tmp_path / f"{name}.npz", "")
    write(tmp_path / "run/config.json", "{}")
    assert names_by_split(tmp_path) == expected
    assert not caplog.text


def test_films_deeper_than_the_others_are_reported(tmp_path, caplog):
    write(tmp_path / "ovsd/a.npz", "")
    write(tmp_path / "other/resnet/a.npz", "")
    assert names_by_split(tmp_path) == {"films": ["a"]}
    assert "leaving out 1 .npz file(s)" in caplog.text and "resnet/a.npz" in caplog.text


def test_films_beside_a_prepared_dataset_are_reported(tmp_path, caplog):
    prepare("feature_files", write_films(tmp_path, 2), tmp_path / "prepared", max_films=1)
    assert names_by_split(tmp_path) == {"films": ["synthetic_000"]}
    assert "not the 2 .npz file(s) beside it" in caplog.text


def test_links_to_folders_are_followed_but_not_in_circles(tmp_path):
    write(tmp_path / "elsewhere/a.npz", "")
    (tmp_path / "data/train").mkdir(parents=True)
    (tmp_path / "data/train/bbc").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "data")
    assert names_by_split(tmp_path / "data") == {"train": ["a"]}


@pytest.mark.parametrize("form", [str, Path])
def test_addresses_are_refused(films, tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    address = form("example://bucket/x")
    for call in (
        lambda: find_films(address),
        lambda: prepare("feature_files", address, "out"),
        lambda: prepare("feature_files", films, address),
        lambda: prepare("ovsd", films, "out", media=address),
        lambda: prepare("arrays", ".", "out", labels=address),
    ):
        with pytest.raises(InputError, match=r"example://bucket/x: .*Mount the bucket"):
            call()
    assert not Path("example:").exists()


def test_tfds_settings_are_honoured_or_refused(films, tmp_path):
    with pytest.raises(InputError, match="file_format can only be 'array_record'"):
        tfds.builder("feature_files", source=films, data_dir=tmp_path, file_format="tfrecord")
    for settings, message in (
        ({"file_format": "tfrecord"}, "file_format can only be"),
        ({"download_config": tfds.download.DownloadConfig(num_shards=2)}, "each film is a shard"),
        ({"download_config": tfds.download.DownloadConfig(max_examples_per_split=0)}, "at least one film"),
    ):
        with pytest.raises(InputError, match=message):
            tfds.builder("feature_files", source=films, data_dir=tmp_path).download_and_prepare(**settings)
    builder = tfds.builder("feature_files", source=films, data_dir=tmp_path)
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(max_examples_per_split=2))
    assert len(builder.as_data_source("films")) == builder.info.metadata["statistics"]["videos"] == 2


def test_tfds_does_not_ask_its_bucket_about_our_datasets():
    assert tfds.core.utils.gcs_utils._is_gcs_disabled


def test_versions_of_a_prepared_dataset(tmp_path):
    with tarfile.open(Path(__file__).with_name("stored") / "version1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    builder = tfds.builder("feature_files", data_dir=tmp_path / "prepared")
    assert (builder.version, len(builder.as_data_source("films"))) == ("1.0.0", 6)
    with pytest.raises(InputError, match="already holds"):
        prepare("feature_files", tmp_path / "films", tmp_path / "prepared")

    folder = Path(builder.data_dir).rename(tmp_path / "prepared/feature_files/2.0.0")
    info = folder / "dataset_info.json"
    info.write_text(info.read_text().replace("1.0.0", "2.0.0"))
    with pytest.raises(InputError, match=r"version 2\.0\.0 is not known"):
        find_films(folder)
    info.write_text("{")
    with pytest.raises(InputError, match="missing or damaged"):
        find_films(folder)


def test_prepared_dataset_gives_back_the_films(tmp_path):
    originals = [synthetic_film(n, n, {"cast": 3, "my sound": (4, 2)}) for n in (1, 2, 30)]
    for split, film in zip(("train", "Val", "test"), originals, strict=True):
        annotators = {f"by {split}": 1 - film.boundary}
        film.replace(fps=30000 / 1001, annotators=annotators).save(
            tmp_path / "in" / split / f"{film.name}.npz"
        )
    assert prepare("feature_files", tmp_path / "in", tmp_path / "out")["shots"] == 33
    for split, [ref] in find_films(tmp_path / "out").items():
        original = find_films(tmp_path / "in")[split][0].load()
        for field in ("name", "shots", "boundary", "annotators", "features", "seconds", "fps", "encoders"):
            np.testing.assert_equal(getattr(ref.load(), field), getattr(original, field))
        np.testing.assert_equal(ref.load().mask("cast"), original.mask("cast"))
    assert "tensorflow" not in sys.modules
    with pytest.raises(InputError, match="already holds"):
        prepare("feature_files", tmp_path / "in", tmp_path / "out")
