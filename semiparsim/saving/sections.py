"""The parts that the schema is declared with. Each writes an object as data, and reads it back."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Coding(NamedTuple):
    """A conversion and its inverse."""

    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


AS_IS = Coding(lambda value: value, lambda saved: saved)


class Section:
    """A dataclass as a dict with the listed keys. A key that a file lacks gets the field's default.

    Parameters
    ----------
    kind : type
    keys : str
        The entries that are saved as they are, separated by spaces.
    nested : Section or Coding
        The other entries. None stays None.
    fields : dict, optional
        The field behind each key that is not named like it. Renaming a field must not change its key.
    unsaved : str
        The other fields, which have a default or are passed to `read`.
    """

    def __init__(
        self,
        kind: type,
        keys: str,
        /,
        *,
        fields: dict[str, str] | None = None,
        unsaved: str = "",
        **nested: Section | Coding,
    ) -> None:
        self.kind, self.unsaved = kind, unsaved.split()
        self._codings: dict[str, Section | Coding] = {**dict.fromkeys(keys.split(), AS_IS), **nested}
        self.fields = {key: key for key in self._codings} | (fields or {})

    def write(self, value: Any) -> dict[str, Any]:
        """The entries of `value`."""
        parts = {key: getattr(value, field) for key, field in self.fields.items()}
        return {key: None if part is None else self._codings[key].write(part) for key, part in parts.items()}

    def read(self, saved: dict[str, Any], **unsaved: Any) -> Any:
        """The object with these entries."""
        parts = {
            field: None if saved[key] is None else self._codings[key].read(saved[key])
            for key, field in self.fields.items()
            if key in saved
        }
        return self.kind(**parts, **unsaved)


def each(item: Section | Coding, collection: type = list) -> Coding:
    """A sequence of items, saved as a list."""
    return Coding(lambda items: list(map(item.write, items)), lambda saved: collection(map(item.read, saved)))


def by_key(item: Section | Coding) -> Coding:
    """A dict of items."""
    return Coding(
        lambda items: {key: item.write(value) for key, value in items.items()},
        lambda saved: {key: item.read(value) for key, value in saved.items()},
    )
