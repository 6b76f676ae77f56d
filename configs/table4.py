"""Table 4: modalities.

lgss experiment --config=table4 --workdir=runs/tables --config.data.path=FOLDER
"""

from collections.abc import Sequence

from ml_collections import ConfigDict

from lgss_jax.experiments.rows import Row, experiment_config


def rows(modalities: Sequence[str]) -> list[Row]:
    main, *others = modalities
    subsets = [[name] for name in modalities] + [[main, name] for name in others if len(others) > 1]
    return [
        *(Row(f"{name}: all", baseline=name) for name in ("grouping", "storygraph", "siamese")),
        *(Row(f"LGSS: {', '.join(names)}", {"data.modalities": names}) for names in subsets),
        Row("LGSS: all"),
    ]


def get_config() -> ConfigDict:
    return experiment_config("table4", "Table 4: modalities", rows)
