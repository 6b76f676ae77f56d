"""Pictures of shots and scenes as files."""

import collections
from pathlib import Path

from lgss_jax.exports.cutlist import Cutlist
from lgss_jax.support.progress import progress_bar
from lgss_jax.video.pictures import read_pictures

STILL_FORMATS = ("jpg", "png")
_JPEG_QUALITY = 95


def write_thumbnails(cutlist: Cutlist, folder: Path) -> None:
    """A small picture of each piece, from its longest shot."""
    lengths = cutlist.shots[:, 1] - cutlist.shots[:, 0]
    folder.mkdir()
    for piece in cutlist.pieces:
        longest = piece.first_shot + lengths[piece.first_shot : piece.last_shot + 1].argmax()
        (folder / f"{cutlist.label(piece)}.jpg").write_bytes(cutlist.thumbnails[longest])


def write_stills(cutlist: Cutlist, folder: Path, count: int, still_format: str) -> None:
    """`count` whole frames of every shot, evenly spaced between its transitions."""
    video = cutlist.require_video()
    shot_digits = max(3, len(str(len(cutlist.shots) - 1)))
    names = collections.defaultdict(list)  # By frame. A very short shot gives one frame several times.
    for piece in cutlist.pieces:
        for shot in range(piece.first_shot, piece.last_shot + 1):
            name = f"{cutlist.source.stem}-{cutlist.label(piece)}"
            if cutlist.kind == "scene":
                name += f"-shot-{shot:0{shot_digits}d}"
            first, last = video.without_transitions(*cutlist.shots[shot].tolist())
            if first > last:
                first, last = cutlist.shots[shot].tolist()
            for index in range(count):
                frame = first + int((last + 1 - first) * (index + 0.5) / count)
                ending = f"-{index + 1:0{len(str(count))}d}" if count > 1 else ""
                names[frame].append(f"{name}{ending}.{still_format}")
    folder.mkdir()
    with progress_bar(f"Saving stills of {cutlist.source.name}", len(names)) as advance:
        for frame, picture in read_pictures(cutlist.source, sorted(names), video.stamps, short_side=None):
            for name in names[frame]:
                picture.save(folder / name, quality=_JPEG_QUALITY)
            advance()
