"""Table 6: grouping.

lgss experiment --config=table6 --workdir=runs/tables --config.data.path=FOLDER
"""

from collections.abc import Sequence

from ml_collections import ConfigDict

from lgss_jax.experiments.rows import Row, experiment_config


def rows(modalities: Sequence[str]) -> list[Row]:
    """Super shots are counted as in the paper, per 1,500 shots."""
    return [
        Row("No grouping", {"grouping.enabled": False}),
        Row("Equation 6 as written", {"grouping.objective": "paper"}),
        *(
            Row(
                f"{count} super shots, {passes} iteration(s)",
                {"grouping.super_shot_share": count / 1500, "grouping.iterations": passes},
            )
            for count in (400, 600, 800, 1000)
            for passes in (1, 2, 5)
        ),
    ]


def get_config() -> ConfigDict:
    return experiment_config("table6", "Table 6: grouping", rows)
