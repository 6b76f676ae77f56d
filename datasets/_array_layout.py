"""Working out from names alone which film each file or array belongs to, and what it holds.

An item's address is its folders, its file's name and its keys inside the file, so `place/a.npy`,
`a.pt` with a key `place`, and `a/place` in an HDF5 file all mean the same.
"""

import dataclasses
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from lgss_jax.data.film_ref import split_named
from lgss_jax.data.folders import visible_files
from lgss_jax.errors import InputError
from lgss_jax.support.inputs import VIDEO_SUFFIXES
from lgss_jax.support.progress import log

from ._array_files import ARRAY_SUFFIXES, ArrayFiles, StoredArray, describe

Role = Literal["labels", "shots", "features"]

TEXT_SUFFIXES = frozenset({".txt", ".csv", ".tsv"})
LABEL_WORDS = ("label", "labels", "boundary", "boundaries", "gt")
_FILE_SUFFIXES = TEXT_SUFFIXES | ARRAY_SUFFIXES | VIDEO_SUFFIXES
_SEPARATORS = "_.-"
_ROLE_WORDS: dict[str, Role] = {
    **dict.fromkeys(LABEL_WORDS, "labels"),
    **dict.fromkeys(("shots", "shot_lists", "shot_frames"), "shots"),
}
_UNNAMED_MODALITY = "features"
_EMPTY_WORDS = frozenset({"features", "feature", "feats", "feat", "data", "arr_0"})  # They name no modality.


class Item(NamedTuple):
    """A text file, or an array in a file."""

    path: Path
    address: tuple[str, ...]
    array: StoredArray | None

    @property
    def origin(self) -> str:
        return describe(self.path, self.array.keys if self.array else ())

    @property
    def split(self) -> str | None:
        return next(filter(None, map(split_named, self.address)), None)

    @property
    def names(self) -> list[str]:
        """The address without what names a split or a role."""
        return [part for part in self.address if not split_named(part) and part.lower() not in _ROLE_WORDS]

    @property
    def role(self) -> Role | None:
        """What the address says that this holds. The innermost word decides."""
        words = [part.lower() for part in reversed(self.address)]
        return next((_ROLE_WORDS[word] for word in words if word in _ROLE_WORDS), None)


@dataclasses.dataclass
class FilmItems:
    labels: Item
    shots: Item | None = None
    features: dict[str, Item] = dataclasses.field(default_factory=dict)

    @property
    def items(self) -> list[Item]:
        return [item for item in (self.labels, self.shots, *self.features.values()) if item]


def list_items(folder: Path, files: ArrayFiles, role: Role | None = None) -> Iterator[Item]:
    """The text files and arrays under `folder`.

    With a `role`, that is what its text files hold, or its arrays if it has none, unless they say otherwise.
    """
    paths = visible_files(folder)
    if role:
        paths = [path for path in paths if path.suffix.lower() in TEXT_SUFFIXES] or paths
    for path in paths:
        suffix = path.suffix.lower()
        address = (*path.relative_to(folder).parent.parts, *_split_off_role(film_name(path.stem)))
        if role:
            address = (role, *address)
        text = Item(path, address, None)
        is_text = suffix in TEXT_SUFFIXES or (suffix == ".json" and text.role == "shots")
        if is_text and not split_named(path.stem):
            yield text
        elif suffix in ARRAY_SUFFIXES:
            for array in files.arrays_in(path):
                yield Item(path, (*address, *map(film_name, array.keys)), array)


def film_name(name: str) -> str:
    """People also name a film after its file, as in `a.mp4.npy`."""
    stem, _, suffix = name.rpartition(".")
    return stem if stem and f".{suffix.lower()}" in _FILE_SUFFIXES else name


def _split_off_role(stem: str) -> tuple[str, ...]:
    """`a_labels` is film a's labels, and `train_features` the training split's features."""
    match = re.fullmatch(rf"(.+)[{_SEPARATORS}]([a-zA-Z]+)", stem)
    if match is None:
        return (stem,)
    words = {word.lower() for word in match.groups()}
    names_a_split = any(map(split_named, words)) and not words.isdisjoint([*_ROLE_WORDS, *_EMPTY_WORDS])
    if names_a_split or match[2].lower() in _ROLE_WORDS:
        return match.groups()
    return (stem,)


def group_by_film(items: Sequence[Item]) -> tuple[dict[str, FilmItems], list[Item]]:
    """Each labelled film's items, by the name of its labels; and the features of films with no labels."""
    films: dict[str, FilmItems] = {}
    for item in _label_items(items):
        name = item.names[-1]
        if name in films:
            raise InputError(f"{item.origin}: film '{name}' also has labels at {films[name].labels.origin}")
        films[name] = FilmItems(item)

    unlabelled, unused = [], []
    for item in items:
        match = _match_film(item.names, films.keys())
        if item.role == "shots" and match:
            _add_shots(films[match.film], item)
        elif item.role or (match and item is films[match.film].labels):
            continue
        elif item.array is None:
            if match:
                unused.append(item)
        elif not item.array.holds_vectors:  # Labels under another name must not become an input.
            unused.append(item)
        elif match is None:
            unlabelled.append(item)
        else:
            _add_features(films[match.film], item, match)
    if unused:
        log.warning(
            "Leaving out %d file(s) or array(s), such as %s: they are not named as labels or shots, "
            "and hold no vector of floats per shot.",
            *(len(unused), unused[0].origin),
        )
    return films, unlabelled


def _label_items(items: Sequence[Item]) -> list[Item]:
    """Those that say they are labels. If none does, the text files that share a name with some array."""
    marked = [item for item in items if item.role == "labels"]
    for item in marked:
        if not item.names:
            raise InputError(
                f"{item.origin}: names no film; give each film's labels a file or key of its name"
            )
    if marked:
        return marked
    texts = [item for item in items if item.array is None and item.role is None and item.names]
    names = {item.names[-1] for item in texts}
    matches = (_match_film(item.names, names) for item in items if item.array)
    used = {match.film for match in matches if match}
    if unused := [item for item in texts if item.names[-1] not in used]:
        log.warning(
            "Leaving out %d text file(s) with no features of their name, such as %s.",
            *(len(unused), unused[0].origin),
        )
    return [item for item in texts if item.names[-1] in used]


class _Match(NamedTuple):
    """An address's names, divided at its film's."""

    before: Sequence[str]
    film: str
    after: Sequence[str]


def _match_film(names: Sequence[str], films: Collection[str]) -> _Match | None:
    """The innermost name that is a film's. A film may also begin one, as in `a_place`."""
    for index, name in reversed(list(enumerate(names))):
        if name in films:
            return _Match(names[:index], name, names[index + 1 :])
    for index, name in reversed(list(enumerate(names))):
        for end in reversed(range(len(name))):
            film, rest = name[:end], name[end + 1 :]
            if name[end] in _SEPARATORS and film in films and rest[:1].isalpha():
                return _Match(names[:index], film, [rest, *names[index + 1 :]])
    return None


def _add_shots(film: FilmItems, item: Item) -> None:
    if film.shots:
        raise InputError(f"{item.origin}: this film's shots are also at {film.shots.origin}")
    film.shots = item


def _add_features(film: FilmItems, item: Item, match: _Match) -> None:
    """The modality is named by what follows the film in the address, or else by what comes before it."""

    def telling(names: Sequence[str]) -> str:
        # A folder that the labels are in too is a collection of films.
        kept = [name for name in names if name.lower() not in _EMPTY_WORDS and name not in film.labels.names]
        return "_".join(kept)

    modality = telling(match.after) or telling(match.before) or _UNNAMED_MODALITY
    if other := film.features.get(modality):
        raise InputError(f"{item.origin}: this film's '{modality}' is also at {other.origin}")
    film.features[modality] = item
