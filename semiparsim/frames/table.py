"""The caller's variables by name, on the rows in use."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray
from semiparsim.exceptions import suggestion
from semiparsim.frames.convert import BLOCK_CELLS, as_floats, as_frame, numeric_matrix, plain_column
from semiparsim.frames.rows import Rows

_REPEATED = -1


@dataclass(frozen=True)
class Table:
    """The caller's frame, and the variables that came from elsewhere."""

    frame: pd.DataFrame
    positions: dict[str, int]  # of the frame's columns, by name
    rows: Rows
    extras: dict[str, Any] = field(default_factory=dict)  # on the kept rows; they hide the frame's columns

    @classmethod
    def of(cls, data: Any) -> "Table":
        """Wrap anything that `as_frame` takes. A dict may also hold matrices."""
        matrices = {}
        if isinstance(data, Mapping):
            matrices = {name: value for name, value in data.items() if getattr(value, "ndim", 1) == 2}
            data = {name: value for name, value in data.items() if name not in matrices}
        if matrices and not data:
            frame = pd.DataFrame(index=range(len(next(iter(matrices.values())))))
        else:
            frame = as_frame(data).copy(deep=False)
        positions: dict[str, int] = {}
        for position, name in enumerate(map(str, frame.columns.tolist())):
            positions[name] = _REPEATED if name in positions else position
        has_labels = isinstance(data, pd.DataFrame | pd.Series) or not frame.index.equals(
            pd.RangeIndex(len(frame))
        )
        return cls(frame, positions, Rows.of(frame.index if has_labels else None, len(frame))).adding(
            matrices
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: object) -> bool:
        return name in self.extras or name in self.positions

    def __getitem__(self, name: str) -> Any:
        """A Series in a plain dtype, or a matrix."""
        if name in self.extras:
            return self.extras[name]
        column = self.frame.iloc[:, self.position(name)]
        return plain_column(column if self.rows.is_whole else column.iloc[self.rows.kept])

    def detached(self) -> "Table":
        """Safe from the caller's later changes to the frame. From pandas 3 on, a shallow copy already is."""
        return replace(self, frame=self.frame.copy(deep=pd.__version__.startswith("2.")))

    def take(self, mask: BoolArray) -> "Table":
        """The rows where `mask` is true."""
        if mask.all():
            return self
        extras = {name: value[mask] for name, value in self.extras.items()}
        return replace(self, rows=self.rows.take(mask), extras=extras)

    def adding(self, variables: Mapping[str, Any]) -> "Table":
        """With more variables, or other values for some. Each is aligned with the rows."""
        added = {name: self._aligned(value, name) for name, value in variables.items()}
        return replace(self, extras=self.extras | added)

    def lookup(self, spec: Any, what: str) -> pd.Series:
        """The values of an option that is a column's name, an index level's name, a Series or an array."""
        if not isinstance(spec, str):
            return plain_column(self.rows.align(spec, what))
        if spec in self:
            return self[spec].rename(spec)
        if spec in self.frame.index.names:
            return plain_column(self.rows.labels.get_level_values(spec).to_series())
        raise ValueError(
            f"{what} names {spec!r}, which is not a column of the data.{suggestion(spec, self.positions)} "
            "It may also be a Series or an array."
        )

    def columns_behind(self, specs: Sequence[Any]) -> frozenset[str]:
        """The columns that options name, or that a Series repeats under the same name, at any scale.

        The name alone is not enough, because ``1 / data.x`` is also called x.
        """
        names = {spec for spec in specs if isinstance(spec, str)}
        for spec in specs:
            if (name := str(getattr(spec, "name", None))) in self:
                given, own = self.lookup(spec, repr(name)), self[name]
                if given.dtype.kind in "iuf" and own.dtype.kind in "iuf":
                    one, two = (as_floats(each) / as_floats(each).abs().max() for each in (given, own))
                    is_same = np.allclose(one, two, rtol=1e-6, atol=0, equal_nan=True)
                else:
                    is_same = np.array_equal(pd.factorize(given)[0], pd.factorize(own)[0])
                names |= {name} if is_same else set()
        return frozenset(names)

    def numeric_names(self) -> set[str]:
        """The frame's columns that hold real numbers, other than booleans."""
        dtypes = self.frame.dtypes.tolist()
        return {name for name, j in self.positions.items() if dtypes[j].kind in "iuf"} - set(self.extras)

    def numeric_blocks(self, names: Sequence[str]) -> Iterator[tuple[slice, FloatArray]]:
        """Many of the frame's columns as float64, a block at a time, with their places in `names`."""
        step = max(1, BLOCK_CELLS // max(1, self.rows.total))
        for first in range(0, len(names), step):
            places = slice(first, first + step)
            block = numeric_matrix(self.frame.iloc[:, [self.position(name) for name in names[places]]]).values
            yield places, block if self.rows.is_whole else block[self.rows.kept]

    def position(self, name: str) -> int:
        """The place of a column in the frame."""
        if name not in self.positions:
            raise ValueError(f"The data have no column {name!r}.{suggestion(name, self.positions)}")
        if self.positions[name] == _REPEATED:
            raise ValueError(f"The data have more than one column named {name!r}. Rename or drop the others.")
        return self.positions[name]

    def _aligned(self, value: Any, name: str) -> Any:
        if isinstance(value, pd.DataFrame):
            return value.iloc[self.rows.locate(value.index, len(value), repr(name))].set_axis(
                self.rows.labels
            )
        if np.ndim(value) == 2:
            return np.asarray(value)[self.rows.locate(None, len(value), repr(name))]
        return plain_column(self.rows.align(value, repr(name))).set_axis(self.rows.labels)
