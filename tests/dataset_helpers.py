"""What the tests of the builders share."""

from pathlib import Path

from lgss_jax.data.splits import find_films

DATA = Path(__file__).with_name("data")


def films_in(folder):
    return {ref.name: ref.load() for refs in find_films(folder).values() for ref in refs}


def names_by_split(folder):
    return {split: [ref.name for ref in refs] for split, refs in find_films(folder).items()}


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path
