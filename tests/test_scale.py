"""Several devices and processes, streaming, and runs that are cut short."""

import functools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import types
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
from lgss_jax.training import hosts, step, validation
from lgss_jax.training.dispatch import Dispatch, steps_of_one, steps_of_several
from lgss_jax.training.input.feature_store import BATCH_AXES
from lgss_jax.training.run import train_together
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
    first, second = two_processes(command(*words), command(*words))
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    return first.stdout


def two_processes(*commands):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = [f"--coordinator={address}", "--processes=2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    processes = [
        subprocess.Popen([*words, *flags, f"--process-id={n}"], **pipes) for n, words in enumerate(commands)
    ]
    try:
        outputs = [process.communicate(timeout=240) for process in processes]
    finally:
        for process in processes:
            process.kill()
    return [
        subprocess.CompletedProcess(p.args, p.returncode, *texts)
        for p, texts in zip(processes, outputs, strict=True)
    ]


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


def test_runs_trained_together_match_those_trained_alone(films, run, tmp_path):
    before = steps_of_several.jitted()._cache_size()
    train_together([(tiny_config(films, seed=seed), tmp_path / str(seed)) for seed in (1, 0)])
    assert steps_of_several.jitted()._cache_size() > before
    assert history(tmp_path / "0") == pytest.approx(history(run), abs=1e-4)
    assert history(tmp_path / "1") != pytest.approx(history(run), abs=1e-4)


def traced_step(dtype="float32", precision="tensorfloat32"):
    module = LGSS(window=2, channels=4, lstm_units=4, dtype=dtype)
    learner = step.Learner.from_config(lgss_jax.load_config("paper", {"precision": precision}), module)
    shapes, rows = {"place": (8,), "audio": (257, 90)}, (2, 2, 4, 5)
    state = step.initial_state.jitted().eval_shape(learner, tuple(shapes.items()), 0, {})
    like = functools.partial(jax.ShapeDtypeStruct, sharding=hosts.sharding(*BATCH_AXES))
    features = {name: like(rows + shape, "float32") for name, shape in shapes.items()}
    batches = step.Batch(features, dict.fromkeys(shapes, like(rows, bool)), like((2, 2, 4, 2), "int32"))
    dispatch = Dispatch(batches, step.RunConstants(0, np.ones(2)), np.ones(2), np.int32(0), np.int32(2))
    return steps_of_one.jitted().trace(learner, state, dispatch)


def test_each_device_works_on_its_own_rows():
    code = "import test_scale; print(test_scale.traced_step().lower().compile().as_text())"
    program = subprocess.check_output([sys.executable, "-c", code], env=devices(4), cwd=Path(__file__).parent)
    assert b"all-reduce" in program and b"all-gather" not in program and b"all-to-all" not in program


@pytest.mark.parametrize(
    ("platform", "dtype", "precision", "stated"),
    [("cuda", "float32", "tensorfloat32", "HIGH"), ("tpu", "bfloat16", "float32", "HIGHEST")],
)
def test_the_step_and_the_grouping_lower_for_accelerators(platform, dtype, precision, stated):
    program = traced_step(dtype, precision).lower(lowering_platforms=(platform,)).as_text()
    assert "stablehlo.convolution" in program and "scatter" not in program
    products = [line for line in program.splitlines() if "stablehlo.dot_general" in line]
    assert products and all(f"precision = [{stated}" in line for line in products)
    film = ScoredShots(np.ones((9, 4), "f"), np.zeros(8), np.arange(10.0))
    padded = super_shots(film, np.arange(3), 256, Grouping())
    traced = compiled_group.jitted().trace(padded, Objective(1.0, 0.0), Refinement(4, 0.5))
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
    data, broken = write_films(tmp_path / "films", shots=140, widths={"place": 16}), tmp_path / "broken"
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
    ungrouped = {"grouping.enabled": False}
    lgss_jax.train(tiny_config(films, **ungrouped, **{"runtime.checkpoint_seconds": 0.0}), tmp_path)
    expected = history(tmp_path)
    (tmp_path / "model.npz").unlink()
    subprocess.run(["rm", "-r", tmp_path / f"checkpoints/{saved_steps(tmp_path)[-1]}"], check=True)
    assert (
        "Resuming"
        in lgss("train", f"--workdir={tmp_path}", *tiny_flags(films, **ungrouped), env=devices(3)).stderr
    )
    assert history(tmp_path) == pytest.approx(expected, abs=1e-4)


def test_two_runs_cannot_share_a_workdir(films, tmp_path):
    with claim(tmp_path, {}), pytest.raises(InputError, match="another run is using"):
        lgss_jax.train(tiny_config(films), tmp_path)


def test_hosts_with_different_configs_are_refused(films, tmp_path):
    words = ["train", f"--workdir={tmp_path}", *tiny_flags(films)]
    for host in two_processes(command(*words, "--config.seed=1"), command(*words, "--config.seed=2")):
        assert host.returncode == 1 and "seed is 1 on host 0 and 2 on host 1" in host.stderr


def test_a_failing_disk_on_one_host_ends_both(films, tmp_path):
    fail = (
        "from lgss_jax.training.input.feature_store import _DiskStore; from lgss_jax.cli import main; "
        "_DiskStore._read = lambda *_, **__: open('lost-disk/features'); main()"
    )
    words = ["train", *NORMED, f"--config.data.path={films}", f"--workdir={tmp_path}"]
    sound, failing = two_processes(command(*words), [sys.executable, "-c", fail, *words])
    assert "lost-disk/features: No such file" in failing.stderr and failing.returncode == 1
    assert "another host has stopped" in sound.stderr and sound.returncode == 1


@pytest.mark.parametrize(
    ("tasks", "task", "visible", "expected"),
    [
        (2, 0, "0,1,2,3", [0, 1, 2, 3]),
        (4, 1, "0,1,2,3", [2, 3]),
        (8, 3, "0,1,2,3", [3]),
        (8, 3, "0", [0]),
        (4, 1, "0,1", [0, 1]),
    ],
)
def test_slurm_tasks_on_two_nodes_use_all_four_gpus_of_each(tasks, task, visible, expected):
    slurm = {"SLURM_NTASKS": tasks, "SLURM_STEP_NUM_NODES": 2, "SLURM_LOCALID": task, "SLURM_GPUS_ON_NODE": 4}
    environment = {name: str(value) for name, value in slurm.items()}
    assert hosts.slurm_devices({**environment, "CUDA_VISIBLE_DEVICES": visible}) == expected
    assert hosts.slurm_devices(environment) is None


def test_ctrl_c_saves_and_then_stops(films, run, tmp_path, monkeypatch):
    real = validation.validation_metrics
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            validation, "validation_metrics", lambda *args: signal.raise_signal(signal.SIGINT) or real(*args)
        )
        lgss_jax.train(tiny_config(films), tmp_path)
    assert len(saved_steps(tmp_path)) == 1
    np.testing.assert_equal(
        lgss_jax.train(tiny_config(films), tmp_path).variables, SceneModel.load(run).variables
    )


def test_ctrl_c_in_a_finaliser_is_not_lost():
    code = """
import signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
from lgss_jax.cli.process import set_up
set_up()
class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
Garbage()
time.sleep(30)
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == -signal.SIGINT


def test_a_disk_without_room_for_a_checkpoint(films, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=100))
    with pytest.raises(OSError, match=r"No space left.*checkpoints"):
        lgss_jax.train(tiny_config(films), tmp_path)
