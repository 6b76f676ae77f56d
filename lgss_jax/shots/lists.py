"""Shot lists that users bring."""

import json
import re
from pathlib import Path

import numpy as np
from jaxtyping import Int

from lgss_jax.errors import InputError
from lgss_jax.film import Film
from lgss_jax.support.text_rows import columns_of, read_rows, read_text


def read_shot_list(path: str | Path) -> Int[np.ndarray, "shot 2"]:
    """First and last frames from a feature file, our JSON, PySceneDetect's CSV, or rows of `first last`."""
    path = Path(path)
    if path.suffix.lower() == ".npz":
        return Film.load(path).shots
    if path.suffix.lower() in (".json", ".jsonl"):
        text = read_text(path)
        try:
            shots = np.array(
                [[shot["first_frame"], shot["last_frame"]] for shot in json.loads(text)["shots"]]
            )
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path}: not the JSON of one video from `lgss shots --json`") from error
    else:
        shots = read_frame_ranges(path)
    return Film(path.stem, shots, source=str(path)).shots


def read_frame_ranges(path: Path) -> Int[np.ndarray, "row 2"]:
    headings, rows = read_rows(path)
    if not rows:
        raise InputError(f"{path}: has no rows of first and last frames")
    names = [re.sub(r"[^a-z]", "", heading.lower()) for heading in headings]
    for first, last in (("firstframe", "lastframe"), ("startframe", "endframe"), ("first", "last")):
        if first in names and last in names:
            counts_from = int("starttimecode" in names)  # As PySceneDetect does.
            return columns_of(path, rows, [names.index(first), names.index(last)]) - counts_from
    if len(rows[0].cells) not in (2, 5):  # MovieNet's rows end with three keyframes.
        raise InputError(
            f"{path}, line {rows[0].line}: has {len(rows[0].cells)} values; "
            "give two, or head the columns first_frame and last_frame"
        )
    return columns_of(path, rows, [0, 1])
