"""What an experiment's config is made of."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ml_collections import ConfigDict

# Small enough for a CPU and for a few thousand cuts.
SMALL = {"epochs": 10, "batch_size": 32, "model.channels": 32, "model.lstm_units": 32, "model.head_units": 32}
BASELINE_LABELS = {
    "random": "Random guess",
    "graphcut": "GraphCut (Rasheed)",
    "scsa": "SCSA (Chasanis)",
    "dp": "DP (Han)",
    "grouping": "Grouping (Rotman)",
    "storygraph": "StoryGraph (Tapaswi)",
    "siamese": "Siamese (Baraldi)",
}


@dataclasses.dataclass(frozen=True)
class Row:
    """One line of a table: a baseline, or a training config with overrides.

    Attributes:
      overrides: Values by dotted key, as `load_config` takes them.
      config: A config's name or path.
      baseline: One of `fit_baseline`'s names, in place of a trained model.
      pretraining: Trains on `data.source` first, with its "labels" or with "made-up" ones.
      zero_shot: Tests the pretrained model as it is.
    """

    label: str
    overrides: Mapping[str, object] = dataclasses.field(default_factory=dict)
    config: str = "paper"
    baseline: str = ""
    pretraining: str = ""
    zero_shot: bool = False


def sweep(key: str, values: Iterable[object], config: str = "paper", **others: Any) -> list[Row]:
    """A row for each value of one config key. `others` are the rows' other fields."""
    overrides = others.pop("overrides", {})
    return [Row(f"{key} = {value}", {**overrides, key: value}, config, **others) for value in values]


def experiment_config(name: str, title: str, rows: Callable[[Sequence[str]], list[Row]]) -> ConfigDict:
    """`rows` gets the data's modalities, with the main one first."""
    data = {"path": "", "source": "", "folds": 5}
    return ConfigDict({"name": name, "title": title, "rows": rows, "seeds": 3, "small": False, "data": data})
