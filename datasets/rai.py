"""The RAI dataset."""

from pathlib import Path

from lgss_jax.datasets._labelled_media import AnnotatedBuilder


class Rai(AnnotatedBuilder):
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

    def label_files(self, files: list[Path]) -> list[tuple[str, Path]]:
        return [
            (f"rai_{path.stem[len('scenes_') :]}", path)
            for path in files
            if path.stem.lower().startswith("scenes_")
        ]
