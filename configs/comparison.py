"""Every model at full size beside the baselines, all with every modality. docs/results.md has its figures.

lgss experiment --config=comparison --workdir=runs/tables --config.data.path=FOLDER
"""

from collections.abc import Sequence

from ml_collections import ConfigDict

from lgss_jax.experiments.rows import BASELINE_LABELS, Row, experiment_config


def rows(modalities: Sequence[str]) -> list[Row]:
    ungrouped = {"grouping.enabled": False}
    single_shots = {"grouping.super_shot_share": 1.0, "grouping.iterations": 1}
    return [
        *(Row(label, baseline=name) for name, label in BASELINE_LABELS.items()),
        Row("LGSS, before grouping", ungrouped),
        Row("LGSS"),
        Row("LGSS, grouping single shots", single_shots),
        Row("LGSS, grouping single shots, CRF loss", config="crf"),
        Row("MASRC (small), before grouping", ungrouped, "masrc_small"),
        Row("MASRC (small)", config="masrc_small"),
        Row("Similarity network", config="default"),
    ]


def get_config() -> ConfigDict:
    return experiment_config("comparison", "Models and baselines", rows)
