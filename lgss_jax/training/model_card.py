"""A trained model as a folder to upload to Hugging Face."""

import json
from pathlib import Path

import jinja2

from lgss_jax import __version__
from lgss_jax.config import Record, holds_code
from lgss_jax.errors import local_path
from lgss_jax.metrics import METRICS
from lgss_jax.scenes.model import SceneModel
from lgss_jax.scenes.model_file import MODEL_FILE, find_model, read_model, write_model
from lgss_jax.support.files import refuse_existing, write_text
from lgss_jax.training.evaluation import METRICS_FILE
from lgss_jax.training.workdir import RECORD_FILE, films_seen_by, read_record

_TEMPLATE = Path(__file__).with_name("model_card.md.jinja")


def export_model(workdir: str | Path, output: str | Path, *, overwrite: bool = False) -> list[Path]:
    """Writes a run's `model.npz` and a model card, `README.md`, into `output`; returns their paths.

    The card has the model's input, its settings and the test scores that `evaluate` saved, and no local path.
    The model gains its films' fingerprints, without their names, so that nobody tests it on them.

    Raises:
      InputError: If `workdir` has no model, or a file exists and `overwrite` is not set.
    """
    workdir, output = local_path(workdir), local_path(output)
    file, paths = find_model(workdir), [output / MODEL_FILE, output / "README.md"]
    for path in paths:
        refuse_existing(path, overwrite)
    header, variables = read_model(file)
    record = (
        read_record(workdir) if (workdir / RECORD_FILE).exists() else {"config": {"model": header["model"]}}
    )
    needs_code = holds_code(header["model"])
    template = jinja2.Template(_TEMPLATE.read_text(encoding="utf-8"), trim_blocks=True)
    card = template.render(
        version=__version__,
        needs_code=needs_code,
        takes_any_features=not needs_code and SceneModel.load(file).takes_any_features,
        metrics=METRICS,
        scores=_test_scores(workdir),
        films=record.get("films"),
        settings=json.dumps(_without_paths(record["config"]), indent=1),
        **header["schema"],
    )
    write_model(paths[0], {**header, "seen": sorted(films_seen_by(workdir))}, variables)
    write_text(paths[1], card)
    return paths


def _test_scores(workdir: Path) -> dict[str, Record]:
    files = sorted(workdir.glob(f"predictions/*test*/{METRICS_FILE}"))
    results = {file.parent.name: json.loads(file.read_text(encoding="utf-8")) for file in files}
    return {name: result for name, result in results.items() if not result.get("source", {}).get("model")}


def _without_paths(config: Record) -> Record:
    settings = {key: value for key, value in config.items() if key != "runtime"}
    if "data" in settings:
        settings["data"] = {**settings["data"], "path": Path(settings["data"]["path"]).name}
        settings["init"] = Path(settings["init"]).name
    return settings
