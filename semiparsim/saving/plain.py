"""Turn a tree of collections, arrays and pandas objects into built-in values, and back.

Anything but a number, text, bytes or None becomes a tuple: a tag, then its parts. The tags are part of the
file format.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import semiparsim
from semiparsim.saving import pandas_objects

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})
_COLLECTIONS = (list, tuple, set, frozenset)


def to_plain(root: Any) -> Any:
    """`root` as built-in values. What is shared within it stays shared, and so is saved once."""
    seen: dict[int, tuple[Any, Any]] = {}  # holds each original too, so that its id is not reused

    def convert(value: Any) -> Any:
        if type(value) in _ATOMS:
            return value
        if id(value) not in seen:
            tag, *parts = _split(value)
            seen[id(value)] = value, (tag, value) if tag == "foreign" else (tag, *map(convert, parts))
        return seen[id(value)][1]

    return convert(root)


def from_plain(root: Any, more: Mapping[str, Callable[..., Any]] | None = None) -> Any:
    """The inverse of `to_plain`. An earlier format may need builders for `more` tags."""
    builders = {**_BUILDERS, **(more or {})}
    seen: dict[int, Any] = {}

    def convert(node: Any) -> Any:
        if type(node) is not tuple:
            return node
        if id(node) not in seen:
            tag, *parts = node
            seen[id(node)] = parts[0] if tag == "foreign" else builders[tag](*map(convert, parts))
        return seen[id(node)]

    return convert(root)


def _split(value: Any) -> tuple[Any, ...]:
    """A tag, and the parts from which its builder makes `value`."""
    kind = type(value)
    if kind in _COLLECTIONS:
        return kind.__name__, *value
    if kind is dict:
        return "dict", list(value), list(value.values())
    if isinstance(value, np.ndarray):
        return _split_array(value)
    if isinstance(value, np.generic):
        return "scalar", np.array(value)
    if kind.__module__.partition(".")[0] == semiparsim.__name__:
        raise TypeError(f"Cannot save a {kind.__name__}: the schema has no section for it.")
    return pandas_objects.split(value) or ("foreign",)  # dates and the caller's objects are left to pickle


def _split_array(array: np.ndarray) -> tuple[Any, ...]:
    if array.dtype.hasobject:
        return "objects", array.shape, array.ravel().tolist()
    order: Any = "F" if np.isfortran(array) else "C"
    return "array", array.dtype.str, array.shape, order, array.flags.writeable, array.tobytes(order)


def _array(dtype: str, shape: tuple[int, ...], order: Any, writeable: bool, content: bytes) -> np.ndarray:
    return np.ndarray(shape, dtype, bytearray(content) if writeable else content, order=order)


_BUILDERS: dict[str, Callable[..., Any]] = {
    **{kind.__name__: lambda *items, kind=kind: kind(items) for kind in _COLLECTIONS},
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "array": _array,
    "objects": lambda shape, items: np.fromiter(items, object, len(items)).reshape(shape),
    "scalar": lambda array: array[()],
    **pandas_objects.BUILDERS,
}
