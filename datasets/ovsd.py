"""IBM's Open Video Scene Detection dataset."""

from pathlib import Path

from lgss_jax.datasets._labelled_media import AnnotatedBuilder


class Ovsd(AnnotatedBuilder):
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

    def label_files(self, files: list[Path]) -> list[tuple[str, Path]]:
        named = [
            (path.stem[: -len("_scenes")], path) for path in files if path.stem.lower().endswith("_scenes")
        ]
        return named or [(path.stem, path) for path in files if path.parent.name.lower() == "scenes"]
