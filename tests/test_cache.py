"""What is kept between runs, and what happens when it cannot be."""

import errno
import os

import jax
import numpy as np
import pytest

import lgss_jax
from lgss_jax.features import cache, description
from lgss_jax.features.cache import ArrayCache
from lgss_jax.features.extraction import Footage
from lgss_jax.features.modalities import DEFAULT_NAMES, Modality, open_modalities
from lgss_jax.features.weights import Weights, network
from lgss_jax.grouping.films import compiled_group
from lgss_jax.scenes.inference import span_log_odds
from lgss_jax.scenes.rehearsal import rehearsal


def counting(batches, name="mean"):
    """A modality that notes the size of each batch it is given."""

    def describe(shots):
        batches.append(len(shots))
        return [np.asarray(picture).mean(axis=(0, 1)) for [picture] in shots]

    return Modality(name, "test", describe)


def even_shots(count):
    return 2 * np.arange(count)[:, None] + np.array([0, 1])


def test_no_damage_to_an_entry_gives_wrong_arrays(tmp_path):
    store, entry = ArrayCache(tmp_path), {"0": np.arange(12.0), "1": np.ones(2, np.uint8)}
    store.put(entry, "key")
    [file] = tmp_path.iterdir()
    whole, lost = file.read_bytes(), 0
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole))]
    for damaged in [*flipped, b"", whole[:-1], whole[: len(whole) // 2], bytes(len(whole))]:
        file.write_bytes(damaged)
        if (found := store.get("key")) is None:
            lost += 1
        else:  # Such as a changed date.
            np.testing.assert_equal(found, entry)
    assert lost > len(whole) / 2


def test_a_damaged_cache_is_computed_again_and_mended(movie, tmp_path, monkeypatch):
    monkeypatch.setenv("LGSS_CACHE", str(tmp_path))
    batches = []
    expected = Footage(movie[0]).describe([counting(batches)])
    for file in tmp_path.rglob("*.npz"):
        os.truncate(file, file.stat().st_size // 2)
    for _ in range(2):
        np.testing.assert_equal(Footage(movie[0]).describe([counting(batches)]), expected)
    assert sum(batches) == 2 * len(movie[1])


@pytest.mark.parametrize("trouble", ["full", "no folder"])
def test_work_goes_on_without_a_cache(movie, tmp_path, monkeypatch, caplog, trouble):
    expected = lgss_jax.extract(movie[0], ["colour"])
    monkeypatch.setenv("LGSS_CACHE", str(tmp_path / "cache"))

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    if trouble == "full":
        monkeypatch.setattr(np.lib.format, "write_array", full)
    else:
        (tmp_path / "cache").touch()  # Unlike permissions, this also stops root.
    footage, batches = Footage(movie[0]), []
    np.testing.assert_equal(footage.film(open_modalities(["colour"])).features, expected.features)
    for _ in range(2):
        footage.describe([counting(batches)])
    assert sum(batches) == len(movie[1])
    assert caplog.text.count("results are not kept") == 1
    assert not any(tmp_path.rglob("*.npz"))


def test_a_files_digest_is_remembered_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_CLOCK_STEP_SECONDS", -1)
    file = tmp_path / "file"
    file.write_text("abc")
    assert cache.file_digest(file).startswith("ba7816bf")  # The example in SHA-256's standard.
    with monkeypatch.context() as patch:
        patch.delattr(cache.hashlib, "file_digest")
        assert cache.file_digest(file).startswith("ba7816bf")
    file.write_text("")
    assert cache.file_digest(file).startswith("e3b0c442")


def test_a_mended_cut_costs_only_its_own_shots(movie):
    batches, shots = [], even_shots(70)
    before = Footage(movie[0], shots).describe([counting(batches, "mended")])["mended"]
    merged = np.concatenate([[[0, 3]], shots[2:]])
    after = Footage(movie[0], merged).describe([counting(batches, "mended")])["mended"]
    assert batches == [32, 32, 6, 1]
    np.testing.assert_equal(after[1:], before[2:])


def test_batches_fill_an_accelerator(toy_weights, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setenv("LGSS_ENCODER_PRECISION", "float32")
    sizes = {}
    for role, kind in (("place", "dinov2"), ("entity", "resnet"), ("search", "siglip"), ("action", "xclip")):
        encoder = network.__wrapped__(Weights(toy_weights).open(role, kind))
        sizes[role] = (encoder.for_size(224, 224) if kind == "dinov2" else encoder.embed_pixels).size
    assert sizes.pop("action") == description.BATCH_CLIPS
    assert set(sizes.values()) == {description.BATCH_SHOTS}


def test_encoders_warm_up_only_while_shots_are_being_found(movie, tmp_path, monkeypatch):
    monkeypatch.setenv("LGSS_CACHE", str(tmp_path))
    calls = []
    modality = Modality("warm", "test", list, warm_up=lambda: calls.append("warm"))
    for _ in range(2):
        Footage(movie[0], upcoming=[modality])
    assert calls == ["warm"]


def test_the_rehearsal_compiles_all_that_the_real_run_needs(movie, toy_weights, tmp_path, monkeypatch):
    monkeypatch.setenv("LGSS_CACHE", str(tmp_path))
    compiled = [span_log_odds.jitted(), compiled_group.jitted()]
    for function in compiled:
        function.clear_cache()
    model, modalities = lgss_jax.SceneModel.load(), open_modalities(DEFAULT_NAMES, toy_weights)
    with rehearsal(model, Footage(movie[0], even_shots(40)), modalities, np.full(39, -1)):
        pass
    assert [function._cache_size() for function in compiled] == [1, 1]
    lgss_jax.segment(movie[0], model, shots=even_shots(40), weights=toy_weights)
    assert [function._cache_size() for function in compiled] == [1, 1]
