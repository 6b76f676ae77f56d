"""Table 5: window sizes, before grouping.

lgss experiment --config=table5 --workdir=runs/tables --config.data.path=FOLDER
"""

from collections.abc import Sequence

from ml_collections import ConfigDict

from lgss_jax.experiments.rows import Row, experiment_config


def rows(modalities: Sequence[str]) -> list[Row]:
    return [
        Row(
            f"BNet {2 * context} shots, sequence {window}",
            {"model.context": context, "model.window": window, "grouping.enabled": False},
        )
        for context in (1, 2, 3)
        for window in (1, 2, 5, 10, 20)
    ]


def get_config() -> ConfigDict:
    return experiment_config("table5", "Table 5: window sizes, before grouping", rows)
