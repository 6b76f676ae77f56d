"""Letting a user's Python file import others of theirs."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType


@contextlib.contextmanager
def imports_beside(path: Path) -> Iterator[None]:
    """Inside the block, modules are also found in the file's folder and in the current one.

    What is imported from there is then forgotten, so that another file's helper of the same name is read too.
    """
    # Last, so that a file called `random.py` hides nothing that is installed.
    folders = [folder for folder in (path.resolve().parent, Path.cwd()) if str(folder) not in sys.path]
    search_path, known = sys.path.copy(), set(sys.modules)
    sys.path += map(str, folders)
    try:
        yield
    finally:
        imported = sys.modules.keys() - known
        helpers = {name for name in imported if _lies_in(sys.modules[name], folders)}
        for name in imported:
            if name.partition(".")[0] in helpers:
                del sys.modules[name]
        sys.path[:] = search_path


def _lies_in(module: ModuleType, folders: Sequence[Path]) -> bool:
    spec = getattr(module, "__spec__", None)
    places = spec and (spec.submodule_search_locations or [spec.origin])
    return any(place and Path(place).parent in folders for place in places or ())
