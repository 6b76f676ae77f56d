"""Several devices and processes, streaming, and runs that are cut short."""

import functools
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest
from conftest import command, lgss, tiny_config, tiny_flags, write_films

import lgss_jax
from lgss_jax import InputError, SceneModel
from lgss_jax.grouping import Grouping
from lgss_jax.grouping.candidates import ScoredShots, super_shots
from lgss_jax.grouping.films import compiled_group
from lgss_jax.grouping.super_shots import Objective, Refinement
from lgss_jax.metrics import METRICS
from lgss_jax.models import LGSS
from lgss_jax.training import hosts, step
from lgss_jax.training.input.feature_store import BATCH_AXES
from lgss_jax.training.workdir import claim

# Batch norm and noise. Its sums are smooth, so Adam does not magnify rounding.
NORMED = [
    "--config=default",
    "--config.bags=1",
    "--config.epochs=2",
    "--config.data.views=2",
    "--config.model.window=4",
]


def devices(count):
    return {**os.environ, "JAX_NUM_CPU_DEVICES": str(count)}


def history(workdir):
    return [
        row[key]
        for row in json.loads((workdir / "history.json").read_text())["epochs"]
        for key in ("loss", "val_loss", "val_ap")
    ]


def on_two_processes(*words):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = [f"--coordinator={address}", "--processes=2"]
    processes = [
        subprocess.Popen(command(*words, *flags, f"--process-id={n}"), stdout=subprocess.PIPE, text=True)
        for n in (0, 1)
    ]
    try:
        outputs = [process.communicate(timeout=240)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0]
    return outputs[0]


def test_one_device_four_devices_and_two_processes_agree(films, tmp_path):
    runners = {
        "one": lambda *words: lgss(*words).stdout,
        "four": lambda *words: lgss(*words, env=devices(4)).stdout,
        "two": on_two_processes,
    }
    figures = {}
    for name, runner in runners.items():
        runner("train", *NORMED, f"--config.data.path={films}", f"--workdir={tmp_path / name}")
        result = json.loads(runner("eval", f"--workdir={tmp_path / name}", "--json"))
        figures[name] = history(tmp_path / name) + [result[key] for key in METRICS]
    assert figures["four"] == pytest.approx(figures["one"], abs=1e-4)
    assert figures["two"] == pytest.approx(figures["one"], abs=1e-4)


def test_streaming_gives_the_same_run(films, run, tmp_path):
    streamed = lgss_jax.train(
        tiny_config(films, **{"runtime.input": "stream", "runtime.profile": True}), tmp_path
    )
    np.testing.assert_equal(streamed.variables, SceneModel.load(run).variables)
    assert not (tmp_path / "stream").exists() and any(tmp_path.rglob("*.xplane.pb"))


def test_bfloat16_keeps_float32_state(films, run, tmp_path):
    model = lgss_jax.train(tiny_config(films, **{"model.dtype": "bfloat16"}), tmp_path)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(model.variables)} == {"float32"}
    assert history(tmp_path)[0] == pytest.approx(history(run)[0], abs=0.01) and history(tmp_path) != history(
        run
    )


def test_runs_trained_together_match_those_trained_alone(films, tmp_path):
    config = tiny_config(films, epochs=2, **{"data.folds": 3, "grouping.enabled": False})
    for together in (1, 3):
        lgss_jax.cross_validate(config, tmp_path / str(together), together=together)
    for fold in range(3):
        assert history(tmp_path / f"3/seed0/fold{fold}") == pytest.approx(
            history(tmp_path / f"1/seed0/fold{fold}"), abs=1e-4
        )


def traced_step(dtype="float32"):
    module = LGSS(window=2, channels=4, lstm_units=4, dtype=dtype)
    shapes, rows = {"place": (8,), "audio": (257, 90)}, (2, 2, 4, 5)
    state = jax.eval_shape(lambda: step.initial_state.__wrapped__(module, tuple(shapes.items()), 0))
    like = functools.partial(jax.ShapeDtypeStruct, sharding=hosts.sharding(*BATCH_AXES))
    features = {name: like(rows + shape, "float32") for name, shape in shapes.items()}
    batches = step.Batch(features, dict.fromkeys(shapes, like(rows, bool)), like((2, 2, 4, 2), "int32"))
    recipe = step.Recipe(0, 0.0, 0.0, np.ones(2))
    return step.train_steps.trace(module, state, batches, recipe, np.ones(2), 0, 2)


def test_each_device_works_on_its_own_rows():
    code = "import test_scale; print(test_scale.traced_step().lower().compile().as_text())"
    program = subprocess.check_output([sys.executable, "-c", code], env=devices(4), cwd=Path(__file__).parent)
    assert b"all-reduce" in program and b"all-gather" not in program and b"all-to-all" not in program


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_step_and_the_grouping_lower_for_accelerators(platform):
    traced = traced_step("bfloat16")
    assert "stablehlo.convolution" in traced.lower(lowering_platforms=(platform,)).as_text()
    film = ScoredShots(np.ones((9, 4), "f"), np.zeros(8), np.arange(10.0))
    padded = super_shots(film, np.arange(3), 256, Grouping())
    traced = compiled_group.trace(padded, Objective(1.0, 0.0), Refinement(4, 0.5))
    assert "stablehlo.while" in traced.lower(lowering_platforms=(platform,)).as_text()


def saved_steps(workdir):
    return sorted(int(path.name) for path in workdir.glob("checkpoints/*") if path.name.isdigit())


def is_saving(workdir):
    return any(not path.name.isdigit() for path in workdir.glob("checkpoints/*"))


def test_killed_runs_end_as_an_unbroken_one(tmp_path):
    """LGSS_TEST_KILLS=20 makes this the full trial."""
    kills, random = int(os.environ.get("LGSS_TEST_KILLS", 3)), np.random.default_rng(0)
    # 56 steps an epoch, so half of the checkpoints fall inside one.
    settings = {
        "epochs": 4 + 2 * kills,
        "batch_size": 2,
        "runtime.checkpoint_seconds": 0.0,
        "grouping.enabled": False,
    }
    data, broken = write_films(tmp_path / "films", shots=140), tmp_path / "broken"
    expected = lgss_jax.train(tiny_config(data, **settings), tmp_path / "unbroken")
    words, during_a_save = ["train", f"--workdir={broken}", *tiny_flags(data, **settings)], 0
    for attempt in range(kills + 1):
        before = saved_steps(broken)
        with subprocess.Popen(command(*words), stderr=subprocess.PIPE, text=True) as process:
            while saved_steps(broken) == before and process.poll() is None:
                time.sleep(0.002)
            while attempt % 2 == 0 and not is_saving(broken) and process.poll() is None:
                time.sleep(0.001)
            time.sleep(random.uniform(0, 0.08 if attempt % 2 else 0.005))
            process.send_signal(signal.SIGKILL if attempt < kills else signal.SIGTERM)
            log = process.communicate()[1]
        assert process.returncode == (-signal.SIGKILL if attempt < kills else 143), log
        during_a_save += is_saving(broken)
    print(f"{during_a_save} of {kills} kills fell during a save")
    assert during_a_save
    assert f"Stopping at step {saved_steps(broken)[-1]}" in log

    weights = max(
        (p for p in broken.glob(f"checkpoints/{saved_steps(broken)[-1]}/arrays/*/0*")),
        key=lambda p: p.stat().st_size,
    )
    weights.write_bytes(weights.read_bytes()[::-1])
    earlier = saved_steps(broken)[-2]
    log = lgss(*words).stderr
    assert "is damaged" in log and f"Resuming from step {earlier}" in log
    np.testing.assert_equal(SceneModel.load(broken).variables, expected.variables)
    assert history(broken) == history(tmp_path / "unbroken")


def test_a_checkpoint_restores_onto_more_devices(films, tmp_path):
    config = tiny_config(films, **{"runtime.checkpoint_seconds": 0.0})
    lgss_jax.train(config, tmp_path)
    expected = history(tmp_path)
    (tmp_path / "model.npz").unlink()
    subprocess.run(["rm", "-r", tmp_path / f"checkpoints/{saved_steps(tmp_path)[-1]}"], check=True)
    assert "Resuming" in lgss("train", f"--workdir={tmp_path}", *tiny_flags(films), env=devices(3)).stderr
    assert history(tmp_path) == pytest.approx(expected, abs=1e-4)


def test_two_runs_cannot_share_a_workdir(films, tmp_path):
    with claim(tmp_path, {}), pytest.raises(InputError, match="another run is using"):
        lgss_jax.train(tiny_config(films), tmp_path)
