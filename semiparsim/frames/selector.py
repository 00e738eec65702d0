"""The one way to read an option that picks columns, such as ``targets=``, ``keep=`` or ``cols=``."""

import numbers
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import IntArray
from semiparsim.exceptions import listing, suggestion

_C_CALL = re.compile(r"\bC\(([^,():]+)(,[^:]*)?\)")


@dataclass(frozen=True)
class Selector:
    """Named columns, and the terms that group them."""

    names: list[str]
    labels: pd.Index  # the caller's own, which need not be text
    terms: dict[str, IntArray]

    def pick(self, selection: Any, option: str) -> IntArray:
        """The columns that names, terms, positions or a mask pick, once each and in the order given.

        An integer is a position unless the labels are integers. A term may be spelt with any spaces and
        order of factors, and ``g`` may stand for ``C(g)``. Errors name `option`.
        """
        items = list(selection) if pd.api.types.is_list_like(selection) else [selection]
        if any(isinstance(item, bool | np.bool_) for item in items):
            return self._masked(selection, items, option)
        return np.fromiter(dict.fromkeys(j for item in items for j in self._find(item, option)), np.intp)

    def _masked(self, selection: Any, items: list[Any], option: str) -> IntArray:
        if isinstance(selection, pd.Series) and not isinstance(selection.index, pd.RangeIndex):
            by_name = dict(zip(map(str, selection.index), items, strict=True))
            items = [by_name.get(name) for name in self.names]
        if len(items) != len(self.names) or not all(isinstance(item, bool | np.bool_) for item in items):
            raise ValueError(
                f"A mask for {option} must be True or False for each of the {len(self.names):,} columns: "
                f"{listing(self.names)}."
            )
        return np.flatnonzero(items)

    def _find(self, item: Any, option: str) -> list[int]:
        name, size = str(item), len(self.names)
        if isinstance(item, numbers.Integral) and self.labels.dtype.kind not in "iu":
            if -size <= int(item) < size:
                return [int(item) % size]
            raise ValueError(f"{option} has the position {item}, but there are {size:,} columns.")
        if name in self._positions:
            return [self._positions[name]]
        if name in self.terms:
            return self.terms[name].tolist()
        meant = self._spellings.get(_spelling(name), [])
        if len(meant) == 1:
            return self.terms[meant[0]].tolist()
        if meant:
            raise ValueError(f"{option} names {name!r}, which could be any of {listing(meant)}.")
        raise ValueError(
            f"{option} names {name!r}, which is not a column or term here."
            f"{suggestion(name, [*self.terms, *self.names])} There are {listing(self.terms or self.names)}."
        )

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        as_written: dict[str, list[str]] = {}
        unwrapped: dict[str, list[str]] = {}
        for term in self.terms:
            as_written.setdefault(_spelling(term), []).append(term)
            unwrapped.setdefault(_spelling(_C_CALL.sub(r"\1", term)), []).append(term)
        return unwrapped | as_written


def _spelling(term: str) -> str:
    return ":".join(sorted(re.sub(r"[\s`]", "", term).split(":")))
