"""The BBC Planet Earth dataset."""

import re
from pathlib import Path

import numpy as np
from lgss_jax.datasets._labelled_media import AnnotatedBuilder

from lgss_jax.errors import InputError
from lgss_jax.film import Film
from lgss_jax.shots.lists import read_shot_list
from lgss_jax.support.text_rows import read_rows


class Bbc(AnnotatedBuilder):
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
    OPTIONS = (*AnnotatedBuilder.OPTIONS, "annotator")

    def label_files(self, files: list[Path]) -> list[tuple[str, Path]]:
        self.notes["annotator"] = annotator = self.options.get("annotator", 0)
        self._shot_lists = {path.stem.lower(): path for path in files if path.parent.name.lower() == "shots"}
        by_annotator: dict[int, list[tuple[str, Path]]] = {}
        for path in files:
            number = (
                re.search(r"\d+$", path.parent.name) if path.parent.parent.name.lower() == "scenes" else None
            )
            if number or path.parent.name.lower() == "scenes":
                by_annotator.setdefault(int(number[0]) if number else 0, []).append((path.stem, path))
        if by_annotator and annotator not in by_annotator:
            raise InputError(f"{self._folder}: has no annotator {annotator}, only {sorted(by_annotator)}")
        return by_annotator.get(annotator, [])

    def load_film(self, name: str, labels: Path, media: Path) -> Film:
        shot_list = self._shot_lists.get(name.lower())
        if shot_list is None and media.suffix.lower() != ".npz":
            raise InputError(f"{labels}: its shot list, shots/{labels.name}, is missing")
        shots = read_shot_list(shot_list) if shot_list else None
        film = self.open_media(name, media, shots)
        if shots is not None and len(shots) != len(film):
            raise film.error(f"has {len(film)} shots, but {shot_list} has {len(shots)}")
        firsts = np.array(
            [row.number(i, labels) for row in read_rows(labels)[1] for i in range(len(row.cells))], int
        )
        if not len(firsts) or (np.diff(firsts, prepend=-1) <= 0).any():
            raise InputError(f"{labels}: needs rising shot numbers, from 0")
        if firsts[-1] > len(film):
            raise InputError(f"{labels}: shot {firsts[-1]} lies beyond the last of {len(film)} shots")
        return film.replace(boundary=np.isin(np.arange(1, len(film)), firsts))
