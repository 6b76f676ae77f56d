"""Telling a video that was deleted from one whose disk is not mounted."""

import os
from pathlib import Path

from lgss_jax.retrieval.index_file import Entry


def disk_of(folder: Path) -> str:
    """The file system's id and mount point. Disks that take turns at one mount point differ in the id."""
    mount_point = next(place for place in (folder, *folder.parents) if os.path.ismount(place))
    number = os.statvfs(folder).f_fsid if os.name == "posix" else folder.stat().st_dev
    return f"{number} {mount_point.as_uri()}"


def path_on(disk: str, path: Path) -> str:
    """Where a file lies below its disk's mount point, which stays the same wherever that is."""
    _, _, mount_point = disk.partition(" ")
    return path.as_uri().removeprefix(mount_point).lstrip("/")


def is_offline(path: str) -> bool:
    """Whether the file cannot be reached now, for whatever reason."""
    return not os.path.isfile(path)  # noqa: PTH113 - `Path.is_file` raises where a disk fails.


def is_missing(path: str) -> bool:
    """Whether there is surely no such file, which an unreadable folder or a failing disk leaves open."""
    try:
        Path(path).stat()
    except (FileNotFoundError, NotADirectoryError):
        return True
    except OSError:
        return False
    return False


def is_mounted(entry: Entry) -> bool:
    """Whether what is left of a video's folders lies on the disk that it was indexed on."""
    folder = Path(entry.path).parent
    if not entry.disk:  # Release 0.1 recorded none.
        return not looks_unmounted(folder)
    nearest = next(place for place in (folder, *folder.parents) if not is_missing(str(place)))
    try:
        return disk_of(nearest) == entry.disk
    except OSError:
        return False


def looks_unmounted(folder: Path) -> bool:
    """Without its disk, a folder is gone, cannot be read, or is the empty mount point."""
    try:
        return not any(folder.iterdir())
    except OSError:
        return True
