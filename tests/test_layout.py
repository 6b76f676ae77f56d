"""The public API as tools see it, and the direction of imports."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import lgss

import lgss_jax

PACKAGE = Path(lgss_jax.__file__).parent
# Each may import those before it.
LAYERS = (
    "errors support cut_evidence film metrics config video shots synthetic simulation shot_training "
    "features data grouping models losses scenes segmentation exports training experiments retrieval "
    "labelling cli __main__"
)


def test_importing_and_help_load_nothing_heavy():
    code = "import sys, lgss_jax.cli; assert not {'jax', 'numpy', 'av'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_models_and_training_load_neither_tfds_nor_pyav():
    code = (
        "import sys, lgss_jax; lgss_jax.models.LGSS, lgss_jax.grouping.Problem, lgss_jax.metrics.score, "
        "lgss_jax.losses.focal, lgss_jax.train, lgss_jax.__version__; "
        "assert not {'av', 'tensorflow_datasets'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("used", "unwanted"),
    [
        ("evaluate, export_model", {"orbax", "tensorboardX"}),
        ("prepare, export_labels, datasets", {"ml_dtypes"}),
    ],
)
def test_quick_commands_load_no_slow_library_that_they_do_not_use(used, unwanted):
    code = f"import sys; from lgss_jax import {used}; assert not {unwanted} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", lgss_jax.__all__)
def test_every_public_name_loads_and_is_described(name):
    assert inspect.getdoc(getattr(lgss_jax, name))


def test_imports_point_back_along_the_flow_of_data():
    order, forwards = LAYERS.split(), []
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("lgss_jax."):
                imported = node.module.split(".")[1]
                if order.index(imported) > order.index(layer):
                    forwards.append(f"{path.relative_to(PACKAGE)} imports {node.module}")
    assert not forwards


def test_the_command_says_its_version():
    assert lgss("--version").stdout.split() == ["lgss-jax", lgss_jax.__version__]
