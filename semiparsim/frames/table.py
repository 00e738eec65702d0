"""The caller's variables by name, on the rows in use."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.exceptions import suggestion
from semiparsim.frames.containers import as_frame, as_series, detached
from semiparsim.frames.convert import BLOCK_CELLS, as_floats, numeric_matrix, plain_column
from semiparsim.frames.rows import Rows
from semiparsim.stats.blocks import as_run

_REPEATED = -1


@dataclass(frozen=True)
class Table:
    """The caller's frame, and the variables that came from elsewhere."""

    frame: pd.DataFrame
    positions: dict[str, int]  # of the frame's columns, by name
    rows: Rows
    extras: dict[str, Any] = field(default_factory=dict)  # on the kept rows; they hide the frame's columns
    is_trimmed: bool = False  # whether `trimmed` made it, for saving

    @classmethod
    def of(cls, data: Any, formula: str = "") -> Table:
        """Wrap anything that `as_frame` takes. A dict may also hold matrices."""
        frame, matrices = as_frame(data, formula).copy(deep=False), {}
        if isinstance(data, Mapping):
            arrays = {
                name: each for name, each in data.items() if isinstance(each, np.ndarray | pd.DataFrame)
            }
            matrices = {name: each for name, each in arrays.items() if each.shape[:-1] == (len(frame),)}
            frame = frame.drop(columns=list(matrices))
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

    def detached(self) -> Table:
        """Safe from the caller's later changes to the data."""
        return replace(self, frame=detached(self.frame), extras=detached(self.extras))

    def trimmed(self, names: Collection[str], whole_categories: bool = False) -> Table:
        """Only these of the frame's columns, and no trace of the rows that are not in use.

        Unused categories go too, unless they are an ordered scale or `whole_categories` is true.
        """
        places = [j for name, j in self.positions.items() if name in names and j != _REPEATED]
        frame = self.frame.iloc[:, places] if places else pd.DataFrame(index=range(self.rows.total))
        labels = _without_unused(self.rows.labels)
        frame = frame.iloc[self.rows.kept].set_axis(labels)
        for j in [j for j, dtype in enumerate(frame.dtypes) if dtype.kind == "O" and not whole_categories]:
            frame.isetitem(j, _without_unused(plain_column(frame.iloc[:, j]).array))
        extras = {
            name: value.set_axis(labels) if isinstance(value, pd.Series | pd.DataFrame) else value
            for name, value in self.extras.items()
        }
        return replace(Table.of(frame), extras=extras, is_trimmed=True)

    def take(self, which: BoolArray | IntArray) -> Table:
        """The rows that a mask or positions pick."""
        if which.dtype == bool and which.all():
            return self
        extras = {name: getattr(value, "iloc", value)[which] for name, value in self.extras.items()}
        return replace(self, rows=self.rows.take(which), extras=extras)

    def subset(self, subset: Any) -> Table:
        """The rows that a mask, a boolean column's name or labels pick, in the order of the labels."""
        rows = self.rows.subset(self.lookup(subset, "subset") if isinstance(subset, str) else subset)
        return replace(self.take(pd.Index(self.rows.kept).get_indexer(rows.kept)), rows=rows)

    def adding(self, variables: Mapping[str, Any]) -> Table:
        """With more variables, or other values for some. Each is aligned with the rows."""
        added = {name: self._aligned(value, name) for name, value in variables.items()}
        return replace(self, extras=self.extras | added)

    def with_index_levels(self, names: Iterable[str]) -> Table:
        """With those of `names` that are only levels of the index as variables."""
        levels = [name for name in names if name not in self and name in self.frame.index.names]
        return self.adding({name: self.lookup(name, name).array for name in levels})

    def lookup(self, spec: Any, what: str) -> pd.Series:
        """The values of an option that is a column's name, an index level's name, a Series or an array."""
        if not isinstance(spec, str):
            return plain_column(self.rows.align(spec, what))
        if spec in self:
            return self[spec].rename(spec)
        if spec in self.frame.index.names:
            return plain_column(self.rows.labels.get_level_values(spec).to_series())
        cause = "is not a column of the data."
        if self.is_trimmed:
            cause = "was not saved with the fit: a saved fit holds only the variables that it uses."
        raise ValueError(
            f"{what} names {spec!r}, which {cause}{suggestion(spec, self.positions)} "
            "It may also be a Series or an array."
        )

    def given_dtype(self, spec: Any) -> Any:
        """The dtype in which the values of `lookup` came."""
        if not isinstance(spec, str):
            return as_series(spec, "It").dtype
        if spec in self.positions:
            return self.frame.iloc[:, self.position(spec)].dtype
        return None if spec in self.extras else self.frame.index.get_level_values(spec).dtype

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
            positions = np.array([self.position(name) for name in names[places]])
            block = numeric_matrix(self.frame.iloc[:, as_run(positions)]).values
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


def _without_unused(values: Any) -> Any:
    """An index or array without the labels that it only remembers."""
    if isinstance(values, pd.MultiIndex):
        levels = [_without_unused(values.get_level_values(k)) for k in range(values.nlevels)]
        return pd.MultiIndex.from_arrays(levels)
    is_nominal = isinstance(values.dtype, pd.CategoricalDtype) and not values.dtype.ordered
    return values.remove_unused_categories() if is_nominal else values
