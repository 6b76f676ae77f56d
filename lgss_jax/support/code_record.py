"""A record of the user's code behind a value, so that an edit is noticed. Nothing is ever loaded from it."""

import ast
import dataclasses
import functools
import hashlib
import inspect
import sys
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from ml_collections import ConfigDict

CodeRecord = dict[str, str]
"""Each function, constant and bound argument that was reached, with its digest or its value."""

# Their code is known by name alone, so that an upgrade does not count as an edit.
_LIBRARIES = {"flax", "jax", "jaxlib", "jaxtyping", "lgss_jax", "ml_collections", "numpy", "optax", "scipy"}
_FLAX_STATE = {"_id", "_state", "_parent_ref"}
_SET_BY_FLAX = {"name", "parent", "scope", "_compact_name_scope_methods", *_FLAX_STATE}
_DERIVATIVE_RULES = ("fwd", "bwd", "jvp")  # Of `jax.custom_vjp` and `jax.custom_jvp`.


def record_code(values: Mapping[str, object]) -> CodeRecord:
    """Follows each value through the classes, functions, closures and global names that it uses."""
    walk = _Walk()
    for label, value in values.items():
        walk.visit(label, value)
    return walk.record


def first_change(before: CodeRecord, now: CodeRecord) -> str | None:
    """The name of something that differs. What was edited comes before what it then added or dropped."""
    edited = [label for label in now if before.get(label, now[label]) != now[label]]
    return next(iter(edited or sorted(before.keys() ^ now.keys())), None)


def _is_users(value: object) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if isinstance(value, FunctionType):  # A decorator's wrapper claims the module of what it wraps.
        module = value.__globals__.get("__name__")
    package = (module or "builtins").partition(".")[0]
    return package not in _LIBRARIES and package not in sys.stdlib_module_names


def _is_written_by_user(member: object) -> bool:
    is_function = isinstance(member, FunctionType) and member.__code__.co_filename != "<string>"
    return is_function and _is_users(member)


def _digest(text: str | bytes) -> str:
    return hashlib.sha256(text.encode() if isinstance(text, str) else text).hexdigest()[:12]


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _text(function: FunctionType) -> str:
    """Its source without layout, comments and docstring; its bytecode where it has no source of its own."""
    if function.__name__ != "<lambda>":
        try:
            [definition] = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body
        except (OSError, SyntaxError, ValueError):
            pass
        else:
            if isinstance(definition, ast.FunctionDef) and ast.get_docstring(definition):
                del definition.body[0]
            return ast.unparse(definition)
    parts = [
        (code.co_code, code.co_names, [value for value in code.co_consts if not isinstance(value, CodeType)])
        for code in _with_inner(function.__code__)
    ]
    return repr(parts)


@dataclasses.dataclass
class _Walk:
    record: CodeRecord = dataclasses.field(default_factory=dict)
    seen: dict[int, object] = dataclasses.field(default_factory=dict)

    def visit(self, label: str, value: object) -> None:
        if value is None or isinstance(value, str | bytes | int | float | PurePath | range | slice):
            self._note(label, repr(value))
        elif isinstance(value, type):
            self._note(label, value.__qualname__)
            self._visit_class(value)
        elif hasattr(value, "__array__"):
            self._note(label, _digest(np.asarray(value).tobytes()))
        elif self._is_new(value):
            self._visit_parts(label, value)

    def _note(self, label: str, text: str) -> None:
        """Two files may each have a constant of one name, and then both count."""
        self.record[label] = "\n".join(sorted({text, *self.record.get(label, text).split("\n")}))

    def _is_new(self, value: object) -> bool:
        is_new = id(value) not in self.seen
        self.seen[id(value)] = value  # Held, so that its id is not used again.
        return is_new

    def _visit_parts(self, label: str, value: object) -> None:
        parts: Mapping[Any, object] = {}
        if isinstance(value, MethodType):
            self.visit(label, value.__func__)
            parts = {"self": value.__self__}
        elif hasattr(value, "__wrapped__") and not _is_written_by_user(value):
            self.visit(label, value.__wrapped__)
            parts = {name: getattr(value, name) for name in _DERIVATIVE_RULES if hasattr(value, name)}
        elif isinstance(value, FunctionType):
            self._visit_function(label, value)
        elif isinstance(value, functools.partial):
            parts = {"function": value.func, "arguments": value.args, **value.keywords}
        elif isinstance(value, Mapping):
            parts = value
        elif isinstance(value, ConfigDict):
            parts = value.to_dict()
        elif isinstance(value, set | frozenset):
            parts = dict(enumerate(sorted(value, key=repr)))
        elif isinstance(value, list | tuple):
            parts = dict(enumerate(value))
        elif isinstance(value, property):
            self.visit(label, value.fget)
        elif isinstance(value, functools.cached_property):
            self.visit(label, value.func)
        elif hasattr(value, "wrapped"):  # Flax wraps a module's properties.
            self.visit(label, value.wrapped)
        elif not isinstance(value, ModuleType):
            self.visit(label, type(value))
            if (
                _is_users(type(value))
                or dataclasses.is_dataclass(value)
                or isinstance(value, SimpleNamespace)
            ):
                attributes = getattr(value, "__dict__", {}).items()
                parts = {name: part for name, part in attributes if name not in _FLAX_STATE}
        for name, part in parts.items():
            self.visit(f"{label}.{name}", part)

    def _visit_class(self, kind: type) -> None:
        for base in filter(_is_users, kind.__mro__):
            if not self._is_new(base):
                continue
            for name, member in vars(base).items():
                is_generated = (
                    name.startswith("__") and name != "__call__" and not _is_written_by_user(member)
                )
                if not is_generated and name not in _SET_BY_FLAX:
                    self.visit(f"{base.__qualname__}.{name}", member)

    def _visit_function(self, label: str, function: FunctionType) -> None:
        # Even a library's function, such as an Optax schedule, keeps its arguments in its closure.
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            try:
                self.visit(f"{label}.{name}", cell.cell_contents)
            except ValueError:  # The variable was never set.
                continue
        if not _is_users(function):
            self._note(label, function.__qualname__)
            return
        self._note(label, _digest(_text(function)))
        self.visit(f"{label} defaults", [function.__defaults__, function.__kwdefaults__])
        names = [name for code in _with_inner(function.__code__) for name in code.co_names]
        self._visit_names(names, function.__globals__)

    def _visit_names(self, names: list[str], namespace: Mapping[str, object]) -> None:
        for name in sorted(namespace.keys() & set(names)):
            value = namespace[name]
            if not isinstance(value, ModuleType):
                self.visit(name, value)
            elif _is_users(value):
                others = [other for other in names if other != name]
                self._visit_names(others, vars(value))
