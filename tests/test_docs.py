"""Runs every command and Python example of the README and docs/, and follows their links.

A page runs from top to bottom in a folder of its own, where doc_inputs.py has put what its placeholders
stand for. A new example is found by itself. If it needs a new placeholder, add that there.
"""

import csv
import importlib.util
import json
import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import huggingface_hub.constants
import jax
import pytest
from doc_inputs import film_with_plain_scenes, write_inputs
from doc_pages import anchors, examples, mentions
from doc_reader import LGSS, parse, run_command, run_python, words_of

import lgss_jax.config
from lgss_jax.features.weights import DEFAULT_WEIGHTS
from lgss_jax.training.settings import default_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXTENDING = ROOT / "docs/extending.md"

# The commands that are not run, by how they begin. Their `lgss` part is parsed, and their module must exist.
CANNOT_RUN = {
    r"(pip|uv|git|cd|make) ": "installs, or needs a clone",
    r"(srun|gcloud) |RUN=": "needs several hosts",
    r"python -m benchmarks\.": "measures for minutes, mostly on real films",
    r"python -m lgss_jax\.shot_training\.": "trains the shot detector again",
    r"python -m lgss_jax\.training\.default_recipe ": "trains the default model again",
    r"cp \S+ lgss_jax/": "replaces the shipped model",
}

# The examples run as written but for what follows. A config gets those of these keys that it has.
SMALL = {
    "epochs": 1,
    "batch_size": 48,  # At most. One step an epoch on any of the films, so runs share its compilation.
    "bags": 1,
    "seeds": 1,
    "data.folds": 3,
    "data.views": 1,
    "data.modalities": ("place",),  # Each modality's branch is compiled by itself.
}
SMALL_NETWORK = {"model.channels": 4, "model.lstm_units": 4, "model.head_units": 4}
FEWER_SEEDS = (r"--seeds[ =]\d+", "--seeds 1")
ENOUGH_TO_LEARN = {"epochs": 5, "batch_size": 16}


def few_rows(rows):
    """A shipped table's first baseline and first model. test_experiments.py has the others."""
    baselines = [row for row in rows if row.baseline]
    models = [row for row in rows if not row.baseline]
    return baselines[:1] + models[:1]


def shrink(config, own_file, small):
    if not config.get("init"):
        small = small | SMALL_NETWORK
    small = small | {"batch_size": min(small["batch_size"], config.get("batch_size", 0))}
    for key in small.keys() & dict(lgss_jax.config.flatten(config.to_dict())).keys():
        lgss_jax.config.set_key(config, key, small[key])
    if "rows" in config and not own_file:
        rows = config.rows
        config.rows = lambda modalities: few_rows(rows(modalities))
    return config


@pytest.fixture(scope="module", autouse=True)
def quick_compilation():
    """Compiling is nearly all the work here. Other tests do not get the slow code that this makes."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
    jax.clear_caches()


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, movie):
    folder = tmp_path_factory.mktemp("doc-inputs")
    write_inputs(folder, *movie)
    return folder


@pytest.fixture
def follow(inputs, toy_weights, tmp_path, monkeypatch):
    """Gives a function that runs a page's examples in the current folder, which is a new one."""
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work", ignore=shutil.ignore_patterns("sources")))
    monkeypatch.setenv("LGSS_DATA", str(tmp_path / "user-data"))  # Else one page would find another's labels.
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    for role, folder in toy_weights.items():
        monkeypatch.setitem(DEFAULT_WEIGHTS, role, folder)
    default_settings()  # Kept for the whole process, so it must be read before configs shrink.
    read_config = lgss_jax.config._run_config_file

    def run(page, sizes=SMALL):
        def read_small(source):
            with monkeypatch.context() as patch:  # One that it builds on stays whole, for fine-tuning.
                patch.setattr(lgss_jax.config, "_run_config_file", read_config)
                return shrink(read_config(source), Path(source).is_file(), sizes)

        monkeypatch.setattr(lgss_jax.config, "_run_config_file", read_small)
        namespace = {"__name__": "__main__"}
        for example in examples(page):
            try:
                link_source(example.text, inputs / "sources")
                run_example(example, namespace)
            except Exception as error:
                raise AssertionError(f"{example}\n{type(error).__name__}: {error}") from error

    return run


def link_source(text, sources):
    """SOURCE stands for the files of whichever dataset the example names."""
    for source in sources.iterdir():
        if re.search(rf"\b{source.name}\b", text) and (name := re.search(r"\b(SOURCE|SCENE318)\b", text)):
            Path(name[0]).unlink(missing_ok=True)
            Path(name[0]).symlink_to(source)


def run_example(example, namespace):
    if example.kind == "python":
        run_python(example, namespace)
    elif any(re.match(pattern, example.text) for pattern in CANNOT_RUN):
        check_without_running(example.text)
    else:
        run_command(re.sub(*FEWER_SEEDS, example.text))


def check_without_running(command):
    words = words_of(" ".join(words_of(command)).replace("=lgss ", "= lgss "))  # Looks inside quotes.
    if "lgss" in words:
        parse(words[words.index("lgss") + 1 :])
    elif words[:2] == ["python", "-m"]:
        assert importlib.util.find_spec(words[2]), "no such module"


def name_of(page):
    return page.name


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page != EXTENDING and any(examples(page))], ids=name_of
)
def test_examples_run(follow, page):
    follow(page)


def test_the_transformer_and_its_sweep_learn(follow):
    shutil.rmtree("FOLDER")
    films = [film_with_plain_scenes(seed) for seed in range(10)]
    for film, split in zip(films, [*["train"] * 8, "val", "test"], strict=True):
        film.save(Path("FOLDER", split, f"{film.name}.npz"))
    chance = films[-1].boundary.mean()

    follow(EXTENDING, SMALL | ENOUGH_TO_LEARN)

    epochs = json.loads(Path("runs/mine/history.json").read_text())["epochs"]
    assert epochs[-1]["loss"] < epochs[0]["loss"] / 2
    trained = lgss_jax.score(sorted(Path("runs/mine/predictions/test/local").glob("*.npz")))
    assert trained["ap"] > 5 * chance
    with Path("runs/sweep/gamma-FOLDER.csv").open(encoding="utf-8-sig") as table:
        swept = [float(row["ap"]) for row in csv.DictReader(table) if "gamma" in row["method"]]
    assert len(swept) > 1 and min(swept) > 5 * chance


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ("sh\nlgss demo --help\nlgss shots \\\n  film.mp4 --fast", "--fast"),
        ("sh\n# No such file.\nlgss shots absent.mp4", "exit status 1"),
        ('sh\npip install .\nRUN="lgss train --config=paper"', "workdir"),
        ("sh\ntrue\npython -m benchmarks.absent", "no such module"),
    ],
)
def test_a_wrong_example_is_found_with_its_line(follow, tmp_path, block, cause):
    (tmp_path / "page.md").write_text(f"# Title\n\n```{block}\n```\n")
    with pytest.raises(AssertionError, match=rf"page\.md:5: .*\n.*{cause}"):
        follow(tmp_path / "page.md")


def broken_links(page):
    for link in (quote for quote in mentions(page) if quote.kind == "link"):
        address = urlsplit(link.text)
        if address.scheme:
            continue
        target = page.parent / unquote(address.path) if address.path else page
        if not target.exists() or (address.fragment and address.fragment not in anchors(target)):
            yield str(link)


def unknown_in_commands(page):
    """Commands in running text are mostly parts, so only their names and options are looked up."""
    for quote in mentions(page):
        if quote.kind == "inline" and (name := re.match(r"lgss ([a-z][\w-]*)", quote.text)):
            command = LGSS.commands.get(name[1])
            known = {option for parameter in command.params for option in parameter.opts} if command else None
            if not known or set(re.findall(r" (--?[a-z][\w-]*)", quote.text)) - known - {"--help"}:
                yield str(quote)


def test_links_and_anchors_resolve():
    assert [fault for page in [*PAGES, ROOT / "CHANGELOG.md"] for fault in broken_links(page)] == []


def test_commands_in_the_text_exist():
    assert [fault for page in PAGES for fault in unknown_in_commands(page)] == []


def test_wrong_links_and_commands_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `title`, too\n\n[a](#a-title-too) [b](page.md) `lgss shots -o out`\n"
        "[c](page.md#other) ![d](absent.png)\n`lgss shoots` `lgss shots --fast`\n"
    )
    assert list(broken_links(page)) == [f"{page}:4: page.md#other", f"{page}:4: absent.png"]
    assert list(unknown_in_commands(page)) == [f"{page}:5: lgss shoots", f"{page}:5: lgss shots --fast"]
