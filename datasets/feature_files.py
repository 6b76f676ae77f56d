"""Any folder of feature files."""

from pathlib import Path

from lgss_jax.data.film_ref import FilmRef
from lgss_jax.data.splits import find_films

from ._builder import FilmBuilder


class FeatureFiles(FilmBuilder):
    """Films from a folder of lgss-jax feature files, split as its train, val and test folders are."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = "The folder holds an .npz file per film, as `lgss extract` writes them."

    def find_films(self, source: Path) -> dict[str, list[FilmRef]]:
        return find_films(source)
