"""The RAI dataset."""

from collections.abc import Sequence
from pathlib import Path

from ._labelled_media import LabelledMediaBuilder

_PREFIX = "scenes_"


class Rai(LabelledMediaBuilder):
    """RAI: ten Italian broadcast videos with scenes labelled by Baraldi, Grana and Cucchiara at AImageLab."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Get the RAI dataset from AImageLab, University of Modena and Reggio Emilia. "
        "Put each scenes_N.txt beside N.mp4 (or any video, or N.npz)."
    )
    CITATION = """@inproceedings{baraldi2015shot,
  title = {Shot and Scene Detection via Hierarchical Clustering for Re-using Broadcast Video},
  author = {Baraldi, Lorenzo and Grana, Costantino and Cucchiara, Rita},
  booktitle = {Computer Analysis of Images and Patterns},
  year = {2015}}"""

    def label_files(self, texts: Sequence[Path]) -> list[tuple[str, Path]]:
        prefixed = [path for path in texts if path.stem.lower().startswith(_PREFIX)]
        return [(f"rai_{path.stem[len(_PREFIX) :]}", path) for path in prefixed]
