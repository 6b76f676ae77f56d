"""A researcher's own module, loss and optimiser. test_docs.py runs the manual's larger example."""

import functools
import json
import os

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from conftest import WIDTHS
from ml_collections import ConfigDict

import lgss_jax
from lgss_jax import InputError, SceneModel, synthetic_film
from lgss_jax.config import as_record, code_in, copy_config
from lgss_jax.experiments.rows import Row, experiment_config, sweep
from lgss_jax.support.code_record import first_change
from lgss_jax.training import step
from lgss_jax.training.settings import checked_config

CONFIG = """
import flax.linen as nn
import jax.numpy as jnp
from ml_collections import ConfigDict

import lgss_jax

GAIN = 2.0


def distance(shots):
    return GAIN * jnp.abs(shots[:, 1:] - shots[:, :-1])


class Small(nn.Module):
    act: str = "relu"
    context: int = 1
    window: int = 4

    @nn.compact
    def __call__(self, features, present, *, train):
        positions = self.param("positions", nn.initializers.normal(), (self.window, 1))
        return nn.Dense(2)(getattr(nn, self.act)(distance(features["place"]) + positions))


def get_config():
    config = lgss_jax.load_config("paper", {"epochs": 2, "batch_size": 16, "grouping.enabled": False})
    config.model = ConfigDict({"module": Small, "act": "relu"})
    return config
"""


def written(path, text):
    """With a new time, so that Python does not trust the lines it has read before."""
    path.write_text(text)
    os.utime(path, (0, len(text) + sum(text.encode())))
    return str(path)


@pytest.fixture(scope="module")
def own_run(films, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    overrides = {"data.path": films, "model.act": "tanh"}
    model = lgss_jax.train(
        lgss_jax.load_config(written(folder / "config.py", CONFIG), overrides), folder / "run"
    )
    return folder / "run", overrides, model


def test_the_saved_arguments_are_used_and_only_the_class_comes_from_the_file(own_run, tmp_path):
    workdir, _, _ = own_run
    config = lgss_jax.load_config(written(tmp_path / "moved.py", CONFIG))
    assert SceneModel.load(workdir, config.model.to_dict()).module.act == "tanh"
    kept = json.loads((workdir / "history.json").read_text())["kept"]
    assert lgss_jax.evaluate(workdir, "val", config=config)["ap"] == pytest.approx(kept["val_ap"])
    with pytest.raises(InputError, match="pass its --config too"):
        lgss_jax.evaluate(workdir)
    other = lgss_jax.load_config(written(tmp_path / "other.py", CONFIG.replace("Small", "Other")))
    with pytest.raises(InputError, match=r"trained with model\.module <Small>, but the config has <Other>"):
        lgss_jax.evaluate(workdir, config=other)


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("+ positions", "- positions", r"Small\.__call__"),
        ("jnp.abs", "jnp.square", "distance"),
        ("2.0", "3.0", "GAIN"),
    ],
)
def test_edited_code_is_refused_by_name(own_run, tmp_path, old, new, name):
    workdir, overrides, _ = own_run
    config = lgss_jax.load_config(written(tmp_path / "config.py", CONFIG.replace(old, new)), overrides)
    for work in (
        functools.partial(lgss_jax.train, config),
        functools.partial(lgss_jax.evaluate, config=config),
    ):
        with pytest.raises(InputError, match=f"{name} has changed"):
            work(workdir)


def test_comments_do_not_count_and_an_edit_that_changes_no_output_still_evaluates(own_run, tmp_path):
    workdir, overrides, model = own_run
    commented = CONFIG.replace("def distance(shots):", '# Why.\ndef distance( shots ):\n    """What."""')
    again = lgss_jax.train(lgss_jax.load_config(written(tmp_path / "a.py", commented), overrides), workdir)
    np.testing.assert_equal(again.variables, model.variables)
    renamed = lgss_jax.load_config(written(tmp_path / "b.py", CONFIG.replace("distance", "change")))
    assert lgss_jax.evaluate(workdir, config=renamed)["ap"] > 0


def test_an_experiment_tells_rows_apart_by_their_functions_and_refuses_edited_code(tmp_path):
    for seed, split in enumerate(("train", "val", "test")):
        synthetic_film(seed, 60, WIDTHS).save(tmp_path / "films" / split / f"{seed}.npz")
    path = written(tmp_path / "config.py", CONFIG)
    focal = [functools.partial(lgss_jax.losses.focal, gamma=gamma) for gamma in (0.0, 3.0)]
    rows = [Row(f"gamma {number}", {"loss.function": loss}, path) for number, loss in enumerate(focal)]
    config = experiment_config("mine", "Mine", lambda _: rows)
    config.update(seeds=1, data={"path": str(tmp_path / "films")})
    lgss_jax.run_experiment(config, tmp_path)
    assert len(list(tmp_path.glob("runs/*"))) == 2
    written(tmp_path / "config.py", CONFIG.replace("2.0", "3.0"))
    with pytest.raises(InputError, match="GAIN has changed"):
        lgss_jax.run_experiment(config, tmp_path)
    assert [row.overrides for row in sweep("epochs", [1, 2])] == [{"epochs": 1}, {"epochs": 2}]


@pytest.mark.parametrize(
    "make", [optax.adamw, optax.constant_schedule, lambda rate: lambda step: rate * step]
)
def test_the_arguments_inside_a_ready_made_function_are_recorded(make):
    first, same, other = (code_in({"key": make(rate)}) for rate in (0.1, 0.1, 0.2))
    assert first_change(first, same) is None and first_change(first, other).startswith("key")


@pytest.mark.parametrize(
    "code",
    [
        "class A:\n def __init__(self): self._g = 1\n def __call__(self): return self._g\nvalue = A()",
        "class A:\n def __init__(self): self.g = 1\ndef value(): return A().g",
        "class A:\n _G = 1\nvalue = A",
        "class A:\n def f(self): return 1\nvalue = A().f",
        "class A:\n @classmethod\n def f(cls): return 1\nvalue = A",
        "import enum\nclass A(enum.Enum):\n X = 3 // 2\n Y = 2\nvalue = A(1)",
        "USED = {1}\ndef value(): return USED",
        "import types\nS = types.SimpleNamespace(g=1)\ndef value(): return S.g",
        "import ml_collections\nS = ml_collections.ConfigDict({'g': 1})\ndef value(): return S.g",
        "import functools\n@functools.wraps(abs)\ndef value(x): return abs(x) * 1",
        "import jax\nvalue = jax.custom_vjp(abs)\nvalue.defvjp(lambda x: (x, 0), lambda _, g: (g * 1,))",
        "import jax\nvalue = jax.jit(lambda x: x * 1)",
    ],
)
def test_an_edit_is_seen_wherever_it_lies(code, tmp_path):
    def record(name, text):
        ending = "\nimport ml_collections\nget_config = lambda: ml_collections.ConfigDict({'key': value})"
        return code_in(copy_config(lgss_jax.load_config(written(tmp_path / name, text + ending))).to_dict())

    first = record("a.py", code)
    assert first_change(first, record("b.py", code)) is None
    assert first_change(first, record("c.py", code.replace("1", "2")))


def test_a_jitted_activation_keeps_its_name_in_the_record():
    config = lgss_jax.load_config("paper")
    config.model.act = nn.tanh
    assert as_record(checked_config(config))["model"]["act"] == "<tanh>"


def test_each_config_imports_the_helper_beside_it(tmp_path):
    for epochs in (3, 4):
        folder = tmp_path / str(epochs)
        (folder / "parts").mkdir(parents=True)
        written(folder / "parts/sizes.py", f"EPOCHS = {epochs}")
        text = "from parts.sizes import EPOCHS\n" + CONFIG.replace('"epochs": 2', '"epochs": EPOCHS')
        assert lgss_jax.load_config(written(folder / "config.py", text)).epochs == epochs


def test_keys_that_a_config_does_not_list_can_be_set(tmp_path):
    older = CONFIG.replace("    return config", "    del config.loss\n    return config")
    config = lgss_jax.load_config(
        written(tmp_path / "a.py", older), {"model.window": "6", "loss.function": "crf"}
    )
    assert (config.model.window, config.loss.function) == (6, "crf")
    released = lgss_jax.load_config("finetune")
    released.model.members = 4
    assert "members" not in checked_config(released).model


@pytest.mark.parametrize(
    ("old", "new", "overrides", "message"),
    [
        ("    return config", "", {}, "giving a ConfigDict"),
        (", *, train", "", {}, "Small needs a method __call__"),
        ('"act": "relu"', '"act": nn.relu', {"model.act": "tanh"}, "is a function"),
        ('"act": "relu"', '"act": jnp.ones(2)', {}, "cannot hash"),
    ],
)
def test_a_slip_in_a_config_is_named(tmp_path, old, new, overrides, message):
    with pytest.raises(InputError, match=message):
        config = lgss_jax.load_config(written(tmp_path / "a.py", CONFIG.replace(old, new)), overrides)
        lgss_jax.train(config, tmp_path / "run")


def test_a_model_is_not_tested_on_its_films_by_any_route(own_run, films, tmp_path):
    workdir, overrides, _ = own_run
    config = lgss_jax.load_config(workdir.with_name("config.py"), overrides)
    exported, _ = lgss_jax.export_model(workdir, tmp_path / "upload")
    for model in (exported.parent, workdir / "model.npz"):
        with pytest.raises(InputError, match="cannot be a test film"):
            lgss_jax.evaluate(tmp_path / "tested", data=films, config=config, model=model)
    row = Row("tuned", {"init": str(exported), "data.split_seed": 1}, str(workdir.with_name("config.py")))
    table = experiment_config("mine", "Mine", lambda _: [row])
    table.update(seeds=1, data={"path": str(films), "folds": 3})
    with pytest.raises(InputError, match="cannot be a test film"):
        lgss_jax.run_experiment(table, tmp_path / "table")


def test_a_run_refuses_other_weights_under_the_name_that_it_started_from(own_run, tmp_path):
    workdir, overrides, model = own_run
    model.save(tmp_path / "start.npz")
    config = lgss_jax.load_config(
        workdir.with_name("config.py"), {**overrides, "init": tmp_path / "start.npz"}
    )
    lgss_jax.train(config, tmp_path / "run").save(tmp_path / "start.npz")
    with pytest.raises(InputError, match="from other weights"):
        lgss_jax.train(config, tmp_path / "run")


def test_a_sweep_finds_the_config_beside_it_and_cannot_set_what_the_table_sets(films, tmp_path):
    written(tmp_path / "mine.py", CONFIG)
    text = """
from lgss_jax.experiments.rows import Row, experiment_config
rows = lambda _: [Row("first", config="mine.py"), Row("other", {"data.path": "other"}, "mine.py")]
get_config = lambda: experiment_config("mine", "Mine", rows)
"""
    table = lgss_jax.load_config(written(tmp_path / "sweep.py", text), {"data.path": films})
    with pytest.raises(InputError, match=r"row 'other' sets data\.path"):
        lgss_jax.run_experiment(table, tmp_path)


class Bias(nn.Module):
    """Its logits are its one parameter, and it sows a penalty on that."""

    collection: str = "intermediates"
    name_of_output: str = "size"
    context: int = 1
    window: int = 3

    @nn.compact
    def __call__(self, features, present, *, train):
        bias = self.param("bias", nn.initializers.ones, ())
        self.sow(self.collection, self.name_of_output, bias**2)
        return jnp.broadcast_to(jnp.array([0.0, 1.0]) * bias, (len(features["x"]), self.window, 2))


LABELS = np.array([[[1, 0, -1]], [[0, 0, 0]]])  # Two parts of one window each.


def after_steps(module=None, steps=1, **settings):
    """The bias that would be kept, and the last step's terms. By default: plain descent at a rate of 0.1."""
    config = lgss_jax.load_config("paper", {"optimizer.transform": "sgd", "optimizer.l2": 0.0} | settings)
    config.optimizer.class_weights = (1.0, 4.0)
    learner = step.Learner.from_config(config, module or Bias())
    state = step.initial_state(learner, (("x", (1,)),), 0, {})
    batch = step.Batch({"x": np.zeros((2, 1, 4, 1))}, {"x": np.ones((2, 1, 4), bool)}, LABELS)
    one_step = jax.jit(functools.partial(step.train_step, learner))
    for number in range(steps):
        state, terms = one_step(state, batch, step.RunConstants(0, np.array([9.0, 1.0])), 0.1, number)
    return float(step.kept_variables(learner, state)["params"]["bias"]), jax.tree.map(float, terms)


CHANCE = 1 / (1 + np.exp(-1))
plain_loss = optax.softmax_cross_entropy_with_integer_labels
SUMMED_SLOPE = 4 * (CHANCE - 1) + 4 * CHANCE  # Of one boundary at weight 4, and four other cuts at weight 1.


def test_the_loss_is_divided_by_the_class_weights_or_by_the_cuts():
    assert after_steps()[0] == pytest.approx(1 - 0.1 * SUMMED_SLOPE / 8)
    assert after_steps(**{"optimizer.loss_normaliser": "cuts"})[0] == pytest.approx(
        1 - 0.1 * SUMMED_SLOPE / 5
    )


@pytest.mark.parametrize("collection", ["losses", "aux_loss"])
def test_a_sown_loss_is_added(collection):
    bias, terms = after_steps(Bias(collection))
    assert (bias, terms["size"]) == pytest.approx((1 - 0.1 * (SUMMED_SLOPE / 8 + 2), 1))


def test_a_loss_function_gets_what_it_names_and_its_terms_are_means_over_labelled_cuts():
    def loss(logits, labels, outputs, class_counts, scale):
        return {"one": scale * outputs["size"], "window": labels.max(axis=1) * class_counts[0], "cut": labels}

    bias, terms = after_steps(**{"loss.function": loss, "loss.scale": "3"})
    assert terms == pytest.approx({"one": 3, "window": 9 * 2 / 5, "cut": 1 / 5})
    assert bias == pytest.approx(1 - 0.1 * 6)


def test_a_masked_mean_and_an_array_argument_are_taken():
    def loss(logits, labels, scale):
        return scale.sum() * plain_loss(logits, labels).mean(where=labels >= 0)

    terms = after_steps(**{"loss.function": loss, "loss.scale": np.ones(2)})[1]
    assert terms["main"] == pytest.approx(2 * (np.log1p(np.e) - 1 / 5))


def test_no_weight_decay_means_none_whatever_the_optimisers_default():
    assert after_steps(**{"optimizer.transform": "lion"})[0] == pytest.approx(0.9, abs=1e-6)


def test_clipping_a_whole_transformation_and_the_moving_average():
    steep = {"loss.function": lambda logits, labels: 100 * logits[..., 1], "optimizer.clip_norm": 2.0}
    assert after_steps(**steep)[0] == pytest.approx(0.8)
    assert after_steps(**steep, **{"optimizer.transform": optax.sgd(0.25)})[0] == pytest.approx(0.5)
    averaged = after_steps(steps=2, **steep, **{"optimizer.ema_decay": 0.5})[0]
    assert averaged == pytest.approx((0.8 + 2 * 0.6) / 3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss.function": "hinge"}, "use a function or one of"),
        ({"loss.gama": "2"}, "does not fit its function.*gama"),
        ({"loss.function": lambda logits, labels: logits}, r"has shape \(1, 3, 2\)"),
        ({"optimizer.transform": "adom"}, "must be an Optax transformation"),
        ({"optimizer.b2": 0.98}, "learning rate, b2"),
        ({"optimizer.transform": optax.sgd(1.0), "optimizer.warmup": 0.1}, "would be ignored"),
        ({"optimizer.transform": optax.sgd(1.0), "optimizer.learning_rate": 0.1}, "no effect"),
        ({"optimizer.schedule": optax.constant_schedule(1.0), "optimizer.learning_rate": 0.1}, "no effect"),
        ({"loss.function": "class_balanced", "optimizer.class_weights": "1,9"}, "no effect"),
        ({"loss.function": lambda logits, labels: plain_loss(logits, labels).mean()}, "label is -1"),
        ({"module": Bias(name_of_output="extra_loss")}, "sows 'extra_loss', which nothing reads"),
    ],
)
def test_a_setting_that_would_be_ignored_or_cannot_work_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        after_steps(**settings)


def test_the_crf_loss_sees_the_scene_scores_of_the_shots_beside_each_cut(tmp_path):
    """On films whose scenes are plain, only spans that line up with the labels make the true split likely."""
    for number, split in enumerate(("train", "val")):
        scene = np.repeat(np.arange(30), np.random.default_rng(number).integers(2, 5, 30))
        shots = np.arange(2 * len(scene)).reshape(-1, 2)
        film = lgss_jax.Film("a", shots, {"x": np.eye(30)[scene]}, boundary=np.diff(scene))
        film.save(tmp_path / "films" / split / f"{number}.npz")
    settings = {
        "data.path": tmp_path / "films",
        "epochs": 1,
        "grouping.enabled": False,
        "grouping.cohesion": "10",
    }
    config = lgss_jax.load_config("crf", settings)
    config.model = ConfigDict({"module": Bias, "context": 2, "window": 12})
    lgss_jax.train(config, tmp_path / "run")
    assert json.loads((tmp_path / "run/history.json").read_text())["kept"]["loss"] < 0.5
