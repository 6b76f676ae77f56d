"""Split films into shots and scenes. Each name loads on first use, so that importing costs nothing."""

import importlib
from typing import Any

_HOMES = {
    "Film": "film",
    "InputError": "errors",
    "SceneModel": "scene_model",
    "cross_validate": "training.crossval",
    "demo": "demonstration",
    "detect_shots": "shots.detect",
    "read_shot_list": "shots.lists",
    "score_shots": "shots.transitions",
    "evaluate": "training.evaluation",
    "extract": "features.extraction",
    "join_hosts": "training.hosts",
    "segment": "segmentation",
    "export": "exports.formats",
    "import_checkpoint": "official",
    "run_experiment": "experiments.runner",
    "fit_baseline": "baselines",
    "Ranking": "retrieval.ranking",
    "Searcher": "retrieval.queries",
    "search": "retrieval.queries",
    "contact_sheet": "retrieval.sheet",
    "evaluate_search": "retrieval.evaluation",
    "index_video": "retrieval.indexing",
    "remove_video": "retrieval.indexing",
    "agreement": "labelling.votes",
    "export_labels": "labelling.export",
    "review": "labelling.server",
    "load_config": "config",
    "prepare": "prepared",
    "score": "metrics",
    "synthetic_film": "synthetic.features",
    "train": "training.run",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
