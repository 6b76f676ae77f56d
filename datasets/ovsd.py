"""IBM's Open Video Scene Detection dataset."""

from collections.abc import Sequence
from pathlib import Path

from ._labelled_media import LabelledMediaBuilder

_SUFFIX = "_scenes"


class Ovsd(LabelledMediaBuilder):
    """OVSD: 21 open films with scenes labelled by Rotman, Porat and Ashour at IBM Research."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Get the Open Video Scene Detection dataset from IBM Research, and its films from the links that "
        "come with it. Put each NAME_scenes.txt beside NAME.mp4 (or any video, or NAME.npz)."
    )
    CITATION = """@inproceedings{rotman2016robust,
  title = {Robust and Efficient Video Scene Detection Using Optimal Sequential Grouping},
  author = {Rotman, Daniel and Porat, Dror and Ashour, Gal},
  booktitle = {IEEE International Symposium on Multimedia},
  year = {2016}}"""

    def label_files(self, texts: Sequence[Path]) -> list[tuple[str, Path]]:
        suffixed = [path for path in texts if path.stem.lower().endswith(_SUFFIX)]
        if suffixed:
            return [(path.stem[: -len(_SUFFIX)], path) for path in suffixed]
        return [(path.stem, path) for path in texts if path.parent.name.lower() == "scenes"]
