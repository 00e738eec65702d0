"""Saved functions, whose bytecode only the version of Python that wrote it can run."""

import dis
import io
import pickle
import sys
from collections.abc import Callable, Mapping
from types import CodeType
from typing import Any, NoReturn

_PYTHON = f"python {sys.version_info.major}-{sys.version_info.minor}".encode()


def pack(values: dict[str, Any]) -> bytes:
    """A pickle of `values`, followed by Python's version. Modules are saved by name."""
    import cloudpickle

    return cloudpickle.dumps(values) + _PYTHON  # pickle ignores what follows its final dot


def unpack(packed: bytes, replacements: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `pack`. An entry that holds another Python's function needs a replacement."""
    unpickler = _Unpickler(packed)
    values = {name: replacements.get(name, value) for name, value in unpickler.load().items()}
    for name, value in values.items() if unpickler.met_foreign else ():
        try:
            pack({name: value})  # this reaches functions at any depth
        except _ForeignError:
            raise ValueError(
                f"{name!r} was saved under another version of Python. Define it again, and open the file "
                f"with load(file, functions={{{name!r}: {name}}})."
            ) from None
    return values


class _ForeignError(Exception):
    pass


class _Foreign:
    """Stands for code that would crash this Python, and for its function."""

    def __reduce__(self, *args: Any, **options: Any) -> NoReturn:
        raise _ForeignError

    __call__ = __reduce__  # functools.partial takes only a callable


class _Unpickler(pickle.Unpickler):
    def __init__(self, packed: bytes) -> None:
        super().__init__(io.BytesIO(packed))
        self._python = packed.rpartition(b".")[2]  # 0.1.0 did not record it
        self.met_foreign = False

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        match module.partition(".")[0], name:
            case "cloudpickle", "_builtin_type":
                return lambda kind: self._code if kind == "CodeType" else found(kind)
            case "cloudpickle", "_make_function" | "_function_setstate":
                return _passing_foreign(found)
            case "builtins", "getattr":
                return _attribute
        return found

    def _code(self, *parts: Any) -> CodeType | _Foreign:
        bytecode = next(part for part in parts if isinstance(part, bytes))
        if self._python == _PYTHON or (not self._python and _starts_as_ours(bytecode)):
            return CodeType(*parts)
        self.met_foreign = True
        return _Foreign()


def _attribute(owner: Any, name: str, *default: Any) -> Any:
    """patsy copies a transform's unused descriptors, which Python 3.15 wrongly says belong to `object`."""
    return None if owner is object and name in ("__dict__", "__weakref__") else getattr(owner, name, *default)


def _passing_foreign(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda first, *rest: first if isinstance(first, _Foreign) else function(first, *rest)


def _starts_as_ours(bytecode: bytes) -> bool:
    """Each body starts with RESUME, whose number or cache of zeros tells 3.14 and 3.15 from all others."""
    own = (lambda: 0).__code__
    entry = own.co_code[: list(dis.get_instructions(own))[1].offset]
    starts = range(0, len(bytecode) - len(entry), 2)
    return any(bytecode.startswith(entry, k) and bytecode[k + len(entry)] for k in starts)
