"""Table 3: baselines and stages.

lgss experiment --config=table3 --workdir=runs/tables --config.data.path=FOLDER
"""

from collections.abc import Sequence

from ml_collections import ConfigDict

from lgss_jax.experiments.rows import BASELINE_LABELS, Row, experiment_config


def rows(modalities: Sequence[str]) -> list[Row]:
    """The paper gives its baselines the place features alone; Table 4 gives them all."""
    place, local = {"data.modalities": modalities[:1]}, {"grouping.enabled": False}
    base = {**local, "model.use_bnet": False, "model.use_lstm": False}
    return [
        *(Row(label, place, baseline=name) for name, label in BASELINE_LABELS.items()),
        Row("LGSS: base", {**base, **place}),
        Row("LGSS: all modalities", base),
        Row("LGSS: and BNet", {**local, "model.use_lstm": False}),
        Row("LGSS: and Bi-LSTM", local),
        Row("LGSS: and grouping"),
        Row("Similarity network", config="default"),
    ]


def get_config() -> ConfigDict:
    return experiment_config("table3", "Table 3: baselines and stages", rows)
