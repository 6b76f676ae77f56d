"""Reading pickles and PyTorch files without running code, and without PyTorch."""

import codecs
import collections
import io
import math
import pickle
import types
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy._core import multiarray, numeric

from lgss_jax.errors import InputError

# The element type of each of PyTorch's storage classes, by NumPy's name.
_STORAGE_TYPES = {
    "DoubleStorage": "float64",
    "FloatStorage": "float32",
    "HalfStorage": "float16",
    "BFloat16Storage": "bfloat16",
    "LongStorage": "int64",
    "IntStorage": "int32",
    "ShortStorage": "int16",
    "CharStorage": "int8",
    "ByteStorage": "uint8",
    "BoolStorage": "bool",
}
_TORCH_MAGIC = 0x1950A86A20F9469CFC6C  # The first pickle of PyTorch's older format.
_SIZE_FIELD_BYTES = 8  # In that format, each storage's values follow their count.
_ZIP_MAGIC = b"PK"
_MAX_ELEMENTS = 2**31

StorageReader = Callable[[str, str, int], np.ndarray]
"""Gives a tensor's storage from its element type, its key and its length."""


class _Refused(pickle.UnpicklingError):
    """The pickle asks for something that is not plain data. The message says what."""


def _tensor(
    storage: np.ndarray, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: object
) -> np.ndarray:
    if math.prod(shape) > _MAX_ELEMENTS:
        raise _Refused("a tensor of over 2**31 values")
    size = storage.itemsize
    byte_strides = [stride * size for stride in strides]
    # Unlike `as_strided`, this refuses a view that reaches outside the storage.
    return np.ndarray(shape, storage.dtype, storage.view(np.uint8), offset * size, byte_strides)


def _dtype(code: str, *_: object) -> np.dtype:
    """Numbers and text only: an array of objects could hold anything."""
    dtype = np.dtype(code)
    if dtype.kind not in "biufUS":
        raise _Refused(f"an array of {dtype}")
    return np.dtype(dtype, copy=True)


def _no_call(*_: object) -> None:
    """Stands for the ndarray class, which pickles name but need not call."""
    raise _Refused("numpy.ndarray")


def _torch_bytes(data: bytes) -> object:
    """A tensor in a plain pickle holds a whole PyTorch file of its storage."""
    return _load_stream(io.BytesIO(data))


# Every name that a pickle may ask for, and what it gets.
_ALLOWED: dict[str, object] = {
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
    **{f"torch.{name}": element_type for name, element_type in _STORAGE_TYPES.items()},
}
_MODULE_ALIASES = {
    "__builtin__": "builtins",
    "numpy.core.multiarray": "numpy._core.multiarray",
    "numpy.core.numeric": "numpy._core.numeric",
    "torch.cuda": "torch",
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], read_storage: StorageReader | None = None) -> None:
        super().__init__(file, encoding="latin1")
        self._read_storage = read_storage
        self.storages: dict[str, np.ndarray] = {}

    def find_class(self, module: str, name: str) -> object:
        found = _ALLOWED.get(f"{_MODULE_ALIASES.get(module, module)}.{name}")
        if found is None:
            raise _Refused(f"{module}.{name}")
        if isinstance(found, types.FunctionType):
            # A fresh wrapper, so that a pickle cannot set attributes on our own functions.
            return lambda *arguments: found(*arguments)
        return found

    def persistent_load(self, identity: tuple[str, str, str, str, int]) -> np.ndarray:
        _tag, element_type, key, _device, count = identity[:5]
        if self._read_storage is None or element_type not in _STORAGE_TYPES.values() or count > _MAX_ELEMENTS:
            raise _Refused("an unknown kind of storage")
        if element_type == "bfloat16":
            import ml_dtypes  # noqa: F401  Teaches NumPy the type. It takes half a second.
        if key not in self.storages:
            self.storages[key] = self._read_storage(element_type, key, count)
        return self.storages[key]


def _load_stream(file: IO[bytes]) -> object:
    """A plain pickle, or PyTorch's older format: three header pickles, the object, its keys, raw data."""
    first = _Unpickler(file).load()
    if not isinstance(first, int) or first != _TORCH_MAGIC:
        return first
    _Unpickler(file).load()  # The format's version.
    _Unpickler(file).load()  # The sizes of C types.
    reader = _Unpickler(file, lambda element_type, _key, count: np.zeros(count, element_type))
    result = reader.load()
    for key in _Unpickler(file).load():
        storage = reader.storages[key]
        file.read(_SIZE_FIELD_BYTES)
        storage[:] = np.frombuffer(file.read(storage.nbytes), storage.dtype, len(storage))
    return result


def _load_zip(file: IO[bytes]) -> object:
    """PyTorch's newer format: NAME/data.pkl, and each storage as NAME/data/KEY."""
    with zipfile.ZipFile(file) as archive:
        [main] = (name for name in archive.namelist() if name.endswith("/data.pkl"))
        folder = main.removesuffix(".pkl")

        def read_storage(element_type: str, key: str, _count: int) -> np.ndarray:
            return np.frombuffer(archive.read(f"{folder}/{key}"), element_type)

        return _Unpickler(archive.open(main), read_storage).load()


def load_pickle(path: Path) -> Any:
    """The contents of a pickle or PyTorch file: arrays, tensors (as arrays) and plain containers.

    Raises:
      InputError: If it holds anything else, or is missing or damaged.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        with path.open("rb") as file:
            is_zip = file.peek().startswith(_ZIP_MAGIC)
            return _load_zip(file) if is_zip else _load_stream(file)
    except _Refused as error:
        raise InputError(
            f"{path}: refused: it needs {error}, and only arrays and plain data are safe to load"
        ) from None
    except MemoryError:
        raise InputError(f"{path}: does not fit in memory, and a pickle can only be read whole") from None
    except PermissionError:
        raise
    except Exception as error:  # A broken pickle can raise nearly anything.
        raise InputError(f"{path}: truncated, damaged or not a pickle ({type(error).__name__})") from error
