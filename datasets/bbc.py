"""The BBC Planet Earth dataset."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from lgss_jax.errors import InputError
from lgss_jax.film import Film
from lgss_jax.shots.lists import read_shot_list
from lgss_jax.support.text_rows import read_rows

from ._labelled_media import LabelledMediaBuilder, is_feature_file


class Bbc(LabelledMediaBuilder):
    """BBC Planet Earth: 11 episodes with shots, and scenes by five annotators, from AImageLab."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Get the BBC Planet Earth dataset from AImageLab, University of Modena and Reggio Emilia. Keep its "
        "annotations/shots and annotations/scenes/ANNOTATOR folders, and add the videos or feature files."
    )
    CITATION = """@inproceedings{baraldi2015siamese,
  title = {A Deep Siamese Network for Scene Detection in Broadcast Videos},
  author = {Baraldi, Lorenzo and Grana, Costantino and Cucchiara, Rita},
  booktitle = {ACM Multimedia},
  year = {2015}}"""
    OPTIONS = (*LabelledMediaBuilder.OPTIONS, "annotator")

    def label_files(self, texts: Sequence[Path]) -> list[tuple[str, Path]]:
        """Those of the annotator who is trained on. Every annotator's are kept for `load_film`."""
        self._shot_lists = {path.stem.lower(): path for path in texts if path.parent.name.lower() == "shots"}
        self._annotators = _scene_files_by_annotator(texts)
        if not self._annotators:
            return []
        chosen = self._chosen_annotator()
        self.choices["annotator"] = _number_or_name(chosen)
        self.choices["annotators"] = len(self._annotators)
        own = self._annotators[chosen]
        for episodes in self._annotators.values():
            if lacking := sorted(episodes.keys() - own.keys()):
                raise InputError(f"{episodes[lacking[0]]}: annotator '{chosen}' has no file for this episode")
        return [(path.stem, path) for path in own.values()]

    def _chosen_annotator(self) -> str:
        names = list(self._annotators)
        wanted = str(self.options.get("annotator", 0))
        for name in names:
            if wanted in (name, str(_number_or_name(name))):
                return name
        if "annotator" not in self.options:
            return names[0]
        raise InputError(f"{self.source or self.name}: has no annotator {wanted}, only {', '.join(names)}")

    def load_film(self, name: str, labels: Path, media: Path) -> Film:
        episode = name.lower()
        shot_list = self._shot_lists.get(episode)
        if shot_list is None and not is_feature_file(media):
            raise InputError(f"{labels}: its shot list, shots/{labels.name}, is missing")
        shots = read_shot_list(shot_list) if shot_list else None
        film = self.open_media(name, media, shots)
        if shots is not None and len(shots) != len(film):
            raise film.error(f"has {len(film)} shots, but {shot_list} has {len(shots)}")

        annotators = {}
        if len(self._annotators) > 1:
            for annotator, episodes in self._annotators.items():
                if episode in episodes:
                    annotators[annotator] = _read_boundaries(episodes[episode], len(film))
                else:
                    self.counts[f"episodes_without_{annotator}"] += 1
        return film.replace(boundary=_read_boundaries(labels, len(film)), annotators=annotators)


def _scene_files_by_annotator(texts: Sequence[Path]) -> dict[str, dict[str, Path]]:
    """Each annotator's file for each episode. Files directly in scenes/ are those of annotator 0."""
    found: dict[str, dict[str, Path]] = {}
    for path in texts:
        if path.parent.name.lower() == "scenes":
            annotator = "0"
        elif path.parent.parent.name.lower() == "scenes":
            annotator = path.parent.name
        else:
            continue
        other = found.setdefault(annotator, {}).setdefault(path.stem.lower(), path)
        if other != path:
            raise InputError(f"{path}: film '{path.stem}' is also at {other}")
    return found


def _number_or_name(annotator: str) -> int | str:
    """3 for annotator_3."""
    number = re.search(r"\d+$", annotator)
    return int(number[0]) if number else annotator


def _read_boundaries(path: Path, shot_count: int) -> Int[np.ndarray, " cut"]:
    """From a list of each scene's first shot, which may end with the number of shots."""
    _, rows = read_rows(path)
    firsts = np.array([row.number(column, path) for row in rows for column in range(len(row.cells))], int)
    if not len(firsts) or (np.diff(firsts, prepend=-1) <= 0).any():
        raise InputError(f"{path}: needs rising shot numbers, from 0")
    if firsts[-1] > shot_count:
        raise InputError(f"{path}: shot {firsts[-1]} lies beyond the last of {shot_count} shots")
    return np.isin(np.arange(1, shot_count), firsts).astype(np.int8)
