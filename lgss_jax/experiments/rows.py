"""What an experiment's config is made of."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ml_collections import ConfigDict

# Small enough for a CPU and for a few thousand cuts.
SMALL = {"epochs": 10, "batch_size": 32, "model.channels": 32, "model.lstm_units": 32, "model.head_units": 32}


@dataclasses.dataclass(frozen=True)
class Row:
    """One line of a table: a baseline, or a training config with overrides.

    Attributes:
      pretraining: Trains on `data.source` first, with its "labels" or with "made-up" ones.
      zero_shot: Tests the pretrained model as it is.
    """

    label: str
    overrides: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    config: str = "paper"
    baseline: str = ""
    pretraining: str = ""
    zero_shot: bool = False


def experiment_config(name: str, title: str, rows: Callable[[Sequence[str]], list[Row]]) -> ConfigDict:
    """`rows` gets the data's modalities, with the main one first."""
    data = {"path": "", "source": "", "folds": 5}
    return ConfigDict({"name": name, "title": title, "rows": rows, "seeds": 3, "small": False, "data": data})
