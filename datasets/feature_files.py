"""Any folder of feature files."""

from pathlib import Path

from lgss_jax.data.film_ref import FilmRef
from lgss_jax.data.prepared import FilmBuilder
from lgss_jax.data.splits import find_films


class FeatureFiles(FilmBuilder):
    """Films from a folder of lgss-jax feature files, split as its train, val and test folders are."""

    def find_films(self, source: Path) -> dict[str, list[FilmRef]]:
        return find_films(source)
