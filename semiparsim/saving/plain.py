"""Turn a tree of records, arrays and pandas objects into built-in values, and back.

Anything but a number, text, bytes or None becomes a tuple: a tag, then its parts. The tags, and the names
of records and of their fields, are the file format.
"""

import dataclasses
import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np

import semiparsim
from semiparsim.formula.environment import Environment
from semiparsim.identification.reasons import Cause
from semiparsim.saving import pandas_objects

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_HOMES_OF_RECORDS = (
    "sample",
    "data",
    "formula",
    "frames",
    "identification",
    "fitting",
    "losses",
    "terms",
    "parallel",
    "inference",
    "stats",
    "reporting",
    "results",
)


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


def from_plain(root: Any) -> Any:
    """The inverse of `to_plain`."""
    seen: dict[int, Any] = {}

    def convert(node: Any) -> Any:
        if type(node) is not tuple:
            return node
        if id(node) not in seen:
            tag, *parts = node
            seen[id(node)] = parts[0] if tag == "foreign" else _join(tag, *map(convert, parts))
        return seen[id(node)]

    return convert(root)


@functools.cache
def record_types() -> dict[str, list[type]]:
    """The package's dataclasses by bare name, so that moving one to another module breaks no file."""
    names = [f"semiparsim.{home}" for home in _HOMES_OF_RECORDS]
    for name in list(names):
        path = getattr(importlib.import_module(name), "__path__", [])
        names += [module.name for module in pkgutil.iter_modules(path, f"{name}.")]
    found: dict[str, list[type]] = {}
    for module in map(importlib.import_module, names):
        for name, kind in inspect.getmembers(module, dataclasses.is_dataclass):
            if isinstance(kind, type) and kind.__module__ == module.__name__:
                found.setdefault(name, []).append(kind)
    return found


def _split(value: Any) -> tuple[Any, ...]:
    """A tag, and the parts from which `_join` rebuilds `value`."""
    kind = type(value)
    if kind in _COLLECTIONS.values():
        return kind.__name__, *value
    if kind is dict:
        return "dict", list(value), list(value.values())
    if isinstance(value, np.ndarray):
        return _split_array(value)
    if isinstance(value, np.generic):
        return "scalar", np.array(value)
    if isinstance(value, np.random.Generator):
        return "generator", value.bit_generator.state
    if isinstance(value, Cause):
        return "cause", value.value
    if isinstance(value, Environment):
        return "environment", value.packed()
    if kind.__module__.partition(".")[0] != semiparsim.__name__:
        # Dates and the caller's own objects are left to pickle.
        return pandas_objects.split(value) or ("foreign",)
    if record_types().get(kind.__name__) != [kind]:
        raise TypeError(f"Cannot save a {kind.__name__}: a saved record is a dataclass with a unique name.")
    return (
        "record",
        kind.__name__,
        {field.name: getattr(value, field.name) for field in dataclasses.fields(value)},
    )


def _split_array(array: np.ndarray) -> tuple[Any, ...]:
    if array.dtype.hasobject:
        return "objects", array.shape, array.ravel().tolist()
    order: Any = "F" if np.isfortran(array) else "C"
    return "array", array.dtype.str, array.shape, order, array.flags.writeable, array.tobytes(order)


def _join(tag: str, *parts: Any) -> Any:
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](parts)
    return _BUILDERS[tag](*parts)


def _array(dtype: str, shape: tuple[int, ...], order: Any, writeable: bool, content: bytes) -> np.ndarray:
    return np.ndarray(shape, dtype, bytearray(content) if writeable else content, order=order)


def _generator(state: dict[str, Any]) -> np.random.Generator:
    bits = getattr(np.random, state["bit_generator"])()
    bits.state = state
    return np.random.Generator(bits)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "array": _array,
    "objects": lambda shape, items: np.fromiter(items, object, len(items)).reshape(shape),
    "scalar": lambda array: array[()],
    "generator": _generator,
    "cause": Cause,
    "environment": Environment,
    "record": lambda name, fields: record_types()[name][0](**fields),
    **pandas_objects.BUILDERS,
}
