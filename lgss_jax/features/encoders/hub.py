"""Where a pretrained model's files are: in a folder, or in one revision of a Hugging Face repository."""

import dataclasses
import errno
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from lgss_jax.errors import InputError
from lgss_jax.features.cache import file_digest, file_stamp
from lgss_jax.support.progress import log

if TYPE_CHECKING:
    import tokenizers

CONFIG = "config.json"
_SINGLE_FILE = "model.safetensors"
_SHARD_LIST = "model.safetensors.index.json"
_SHA_256 = re.compile("[0-9a-f]{64}")


class MissingFileError(InputError):
    """The folder or repository is there, but the file is not."""


@dataclasses.dataclass(frozen=True)
class ModelFiles:
    """One state of a model's files: two of these are equal only if their files are.

    Attributes:
      name: The repository's name, or the folder as the user gave it.
      folder: Holds the files; for a repository, those downloaded so far.
      revision: The repository's commit. Empty for a folder.
      stamps: Tell a folder from what it held earlier.
    """

    name: str = dataclasses.field(compare=False)
    folder: Path
    revision: str = ""
    stamps: frozenset[object] = frozenset()

    @classmethod
    def find(cls, address: str) -> Self:
        """Finds FOLDER, NAME or NAME@REVISION. The network is used only for what is not cached."""
        folder = Path(address).expanduser()
        if folder.is_dir():
            stamps = frozenset(file_stamp(path) for path in folder.iterdir() if path.is_file())
            return cls(address, folder.resolve(), stamps=stamps)
        if folder.is_file():
            raise InputError(f"{address}: is a file; name the folder that holds it and {CONFIG}")
        if folder.is_absolute() or address.startswith("."):
            raise InputError(f"{address}: no such folder")
        name, _, revision = address.partition("@")
        snapshot = _fetch(name, revision or None, CONFIG).parent  # The cache names it after its commit.
        return cls(name, snapshot, snapshot.name)

    @property
    def source(self) -> str:
        """The address that finds these very files on any machine. Empty for a folder."""
        return f"{self.name}@{self.revision}" if self.revision else ""

    def path(self, filename: str) -> Path:
        path = self.folder / filename
        if path.is_file():
            return path
        if not self.revision:
            raise MissingFileError(f"{self.name}: has no {filename}")
        return _fetch(self.name, self.revision, filename)

    def read_json(self, filename: str) -> dict[str, Any]:
        path = self.path(filename)
        try:
            content = json.loads(path.read_bytes())
        except ValueError as error:
            raise damaged(path) from error
        if not isinstance(content, dict):
            raise damaged(path)
        return content

    def weight_paths(self) -> list[Path]:
        """The one file of weights, or every shard."""
        if (self.folder / _SHARD_LIST).is_file() and not (self.folder / _SINGLE_FILE).is_file():
            return self._shard_paths()
        try:
            return [self.path(_SINGLE_FILE)]
        except InputError as error:
            if self._has(_SHARD_LIST):
                return self._shard_paths()
            if isinstance(error, MissingFileError):
                raise InputError(
                    f"{self.name}: has no {_SINGLE_FILE}, whole or in shards. Other formats are not read; "
                    "`save_pretrained` in transformers writes this one"
                ) from error
            raise

    def digest(self, path: Path) -> str:
        """A file's SHA-256. Hugging Face's cache names a large file after it, which saves reading it."""
        if self.revision and _SHA_256.fullmatch(blob := path.resolve().name):
            return blob
        return file_digest(path)

    def _has(self, filename: str) -> bool:
        try:
            self.path(filename)
        except InputError:
            return False
        return True

    def _shard_paths(self) -> list[Path]:
        shard_of_tensor = self.read_json(_SHARD_LIST).get("weight_map")
        if not shard_of_tensor or not isinstance(shard_of_tensor, dict):
            raise damaged(self.path(_SHARD_LIST))
        shards = {Path(str(shard)).name for shard in shard_of_tensor.values()}
        return [self.path(shard) for shard in sorted(shards)]


def read_tokenizer(files: ModelFiles) -> "tokenizers.Tokenizer":
    """One that neither pads nor truncates, whatever its file says."""
    import tokenizers  # Only text needs it.

    path = files.path("tokenizer.json")
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # It raises nothing more specific.
        raise damaged(path) from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def damaged(path: Path) -> InputError:
    return InputError(f"{path}: incomplete or damaged; delete {path.resolve()} and run the command again")


def _fetch(name: str, revision: str | None, filename: str) -> Path:
    import huggingface_hub as hub  # Folders need none of it.

    try:
        if isinstance(cached := hub.try_to_load_from_cache(name, filename, revision=revision), str):
            return Path(cached)
        log.info("Downloading %s of %s", filename, name)
        return Path(hub.hf_hub_download(name, filename, revision=revision))
    except Exception as error:  # The hub's client raises many kinds.
        raise _download_error(name, filename, error) from error


def _download_error(name: str, filename: str, error: Exception) -> InputError:
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    if isinstance(error, EntryNotFoundError) and not isinstance(error, LocalEntryNotFoundError):
        return MissingFileError(f"{name}: has no {filename}")
    if getattr(error, "errno", None) == errno.ENOSPC:
        return InputError(f"{name}: no room for the download; free some or set HF_HOME")
    if getattr(error, "errno", None) in (errno.EACCES, errno.EROFS):
        return InputError(f"{name}: Hugging Face's cache is read-only; set HF_HOME to another folder")
    return InputError(
        f"{name}: could not download {filename} ({type(error).__name__}). Check the name and "
        "the connection and run the command again, or name a folder that holds the model. "
        "`lgss segment --modalities colour,cut` finds scenes without any download"
    )
