"""Table 7: transfer.

lgss experiment --config=table7 --workdir=runs/tables --config.data.path=FOLDER --config.data.source=OTHER
"""

from collections.abc import Sequence

from ml_collections import ConfigDict

from lgss_jax.experiments.rows import Row, experiment_config


def rows(modalities: Sequence[str]) -> list[Row]:
    return [
        Row("DP (Han)", baseline="dp"),
        Row("Siamese (Baraldi), from scratch", baseline="siamese"),
        Row("LGSS, zero-shot", pretraining="labels", zero_shot=True),
        Row("LGSS, from scratch"),
        Row("LGSS, pretrained and fine-tuned", pretraining="labels"),
        Row("LGSS, self-supervised and fine-tuned", pretraining="made-up"),
        Row("Similarity network, zero-shot", config="default", pretraining="labels", zero_shot=True),
    ]


def get_config() -> ConfigDict:
    return experiment_config("table7", "Table 7: transfer", rows)
