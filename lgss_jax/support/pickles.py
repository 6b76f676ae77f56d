"""Reading pickles and PyTorch files without running code, and without PyTorch."""

import codecs
import collections
import io
import math
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy._core import multiarray, numeric

from lgss_jax.errors import InputError

_STORAGES = {
    **{"Double": "f8", "Float": "f4", "Half": "f2", "Bool": "?"},
    **{"Long": "i8", "Int": "i4", "Short": "i2", "Char": "i1", "Byte": "u1"},
}
_TORCH_MAGIC = 0x1950A86A20F9469CFC6C
_MAX_ELEMENTS = 2**31


class _Refused(pickle.UnpicklingError):
    pass


def _tensor(
    storage: np.ndarray, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: Any
) -> np.ndarray:
    if math.prod(shape) > _MAX_ELEMENTS:
        raise _Refused("a tensor of over 2**31 values")
    size = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, offset * size, [stride * size for stride in strides])


def _dtype(*arguments: Any) -> np.dtype:
    if (dtype := np.dtype(arguments[0])).kind not in "biufUS":
        raise _Refused(f"an array of {dtype}")
    return np.dtype(dtype, copy=True)


def _no_call(*_: Any) -> None:
    """Stands for the ndarray class, which pickles name but need not call."""
    raise _Refused("numpy.ndarray")


def _torch_bytes(data: bytes) -> Any:
    return _load_stream(io.BytesIO(data))


_ALLOWED: dict[str, Any] = {
    "collections.OrderedDict": collections.OrderedDict,
    "collections.defaultdict": collections.defaultdict,
    **{f"builtins.{kind.__name__}": kind for kind in (list, dict, set, tuple, int, float, bytes)},
    "_codecs.encode": lambda text, _: codecs.encode(text, "latin1"),
    "numpy.ndarray": _no_call,
    "numpy.dtype": _dtype,
    "numpy._core.multiarray._reconstruct": lambda *_: np.empty(0),
    "numpy._core.multiarray.scalar": multiarray.scalar,  # type: ignore[attr-defined]
    "numpy._core.numeric._frombuffer": numeric._frombuffer,  # type: ignore[attr-defined]
    "torch.Size": tuple,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": lambda data, *_: data,
    "torch.storage._load_from_bytes": _torch_bytes,
    **{f"torch.{name}Storage": code for name, code in _STORAGES.items()},
}


class _Unpickler(pickle.Unpickler):
    def __init__(
        self, file: IO[bytes], read_storage: Callable[[str, str, int], np.ndarray] | None = None
    ) -> None:
        super().__init__(file, encoding="latin1")
        self._read_storage = read_storage
        self.storages: dict[str, np.ndarray] = {}

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core").replace("__builtin__", "builtins")
        if (found := _ALLOWED.get(f"{module.replace('torch.cuda', 'torch')}.{name}")) is None:
            raise _Refused(f"{module}.{name}")
        # A fresh wrapper, so that a pickle cannot set attributes on our own functions.
        return (lambda *arguments: found(*arguments)) if type(found) is type(_tensor) else found

    def persistent_load(self, identity: Any) -> np.ndarray:
        _, code, key, _, count = identity[:5]
        if self._read_storage is None or code not in _STORAGES.values() or count > _MAX_ELEMENTS:
            raise _Refused("an unknown kind of storage")
        if key not in self.storages:
            self.storages[key] = self._read_storage(code, key, count)
        return self.storages[key]


def _load_stream(file: IO[bytes]) -> Any:
    """A plain pickle, or PyTorch's older format: three header pickles, the object, its keys, raw data."""
    first = _Unpickler(file).load()
    if not isinstance(first, int) or first != _TORCH_MAGIC:
        return first
    for _ in range(2):
        _Unpickler(file).load()
    reader = _Unpickler(file, lambda code, _, count: np.zeros(count, code))
    result = reader.load()
    for key in _Unpickler(file).load():
        storage = reader.storages[key]
        storage[:] = np.frombuffer(file.read(8 + storage.nbytes)[8:], storage.dtype, len(storage))
    return result


def load_pickle(path: Path) -> Any:
    """Arrays, tensors (as arrays) and plain containers. Anything else is refused."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        with path.open("rb") as file:
            if file.peek(2)[:2] != b"PK":
                return _load_stream(file)
            with zipfile.ZipFile(file) as archive:
                [main] = (name for name in archive.namelist() if name.endswith("/data.pkl"))
                folder = main.removesuffix(".pkl")
                return _Unpickler(
                    archive.open(main),
                    lambda code, key, _: np.frombuffer(archive.read(f"{folder}/{key}"), code),
                ).load()
    except _Refused as error:
        raise InputError(
            f"{path}: refused: it needs {error}, and only arrays and plain data are safe to load"
        ) from None
    except Exception as error:  # A broken pickle can raise nearly anything.
        raise InputError(f"{path}: truncated, damaged or not a pickle ({type(error).__name__})") from error
